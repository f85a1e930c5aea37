// An ejector row on an Arduino Uno or Nano (ATmega328P). docs/firmware.md has the wiring.
#include <Arduino.h>
#include <avr/eeprom.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>

extern "C" {
#include "controller.h"
}

// Pin 13 is left out, as the bootloader blinks it.
const uint8_t LANE_PINS[] = {5, 6, 7, 8, 9, 10, 11, 12, A0, A1, A2, A3};
const uint16_t MOST_ON_MS = 1000;
const bool HAS_ENCODER = true;
const uint32_t BAUD = 115200;
// The interrupts and the reads of PIND below need these three.
const uint8_t ENCODER_A = 2, ENCODER_B = 3, STOP = 4;
// The drive's run contact closes it to ground. The read of PINC below needs A0 to A5.
const uint8_t RUN = A4;

static pl_controller controller;
static volatile uint32_t count;
static volatile uint8_t phases;

static inline uint8_t read_phases() { return PIND >> ENCODER_A & 3; }

// Every edge of A and B counts, upward when A leads.
ISR(INT0_vect)
{
    static const int8_t STEPS[16] = {0, 1, -1, 0, -1, 0, 0, 1, 1, 0, 0, -1, 0, -1, 1, 0};
    uint8_t now = read_phases();
    count += STEPS[phases << 2 | now];
    phases = now;
}
ISR(INT1_vect, ISR_ALIASOF(INT0_vect));

// It only wakes the loop, so that a pulse by the clock is on time.
EMPTY_INTERRUPT(TIMER2_OVF_vect);

static uint32_t count_boot()
{
    uint32_t *place = 0;
    uint32_t boot = eeprom_read_dword(place) + 1;
    eeprom_update_dword(place, boot);
    return boot;
}

static void switch_lanes(uint32_t on)
{
    static uint32_t before;
    uint32_t changed = on ^ before;
    before = on;
    for (const uint8_t *pin = LANE_PINS; changed; pin++, on >>= 1, changed >>= 1) {
        if (changed & 1) digitalWrite(*pin, on & 1);
    }
}

void setup()
{
    MCUSR = 0;
    wdt_enable(WDTO_250MS);
    for (uint8_t pin : LANE_PINS) pinMode(pin, OUTPUT);
    for (uint8_t pin = ENCODER_A; pin <= STOP; pin++) pinMode(pin, INPUT_PULLUP);
    pinMode(RUN, INPUT_PULLUP);
    uint32_t boot = count_boot();
    delay(1);  // for the pull-ups to charge the cables
    phases = read_phases();
    EICRA = _BV(ISC00) | _BV(ISC10);
    EIMSK = _BV(INT0) | _BV(INT1);
    TCCR2A = 0;
    TCCR2B = _BV(CS21) | _BV(CS20);  // every 512 us
    TIMSK2 = _BV(TOIE2);
    Serial.begin(BAUD);
    pl_init(&controller, boot, sizeof LANE_PINS, MOST_ON_MS, HAS_ENCODER, micros(), 0);
}

void loop()
{
    uint32_t counted = 0;
    ATOMIC_BLOCK(ATOMIC_FORCEON) { counted = count; }
    switch_lanes(pl_step(&controller, micros(), counted, PIND & _BV(STOP)));
    pl_set_running(&controller, !(PINC & _BV(RUN - A0)));
    for (int waiting = Serial.available(); waiting; waiting--) pl_receive(&controller, Serial.read());
    uint8_t frame[PL_LONGEST_SENT];
    // With no room, write() would block while an output is on.
    if (Serial.availableForWrite() >= PL_LONGEST_SENT) Serial.write(frame, pl_transmit(&controller, frame));
    wdt_reset();
    sleep_mode();
}
