/* An ATmega328P in simavr, in real time, with a belt on its encoder pins and its UART on a descriptor.
 *
 *     board ELF DESCRIPTOR BOOT DEAF_S ORIGIN_S MM_PER_COUNT [TIME_S SPEED_MM_S]...
 *
 * On standard input, 's' opens the stop input and 'g' closes it. 'r' closes the drive's run contact and 'h' opens it.
 * Each change of an output is printed as "time lane level". Times count from ORIGIN_S on the monotonic clock.
 *
 * On a busy machine the simulator falls behind, and its belt with it, so that it counts another belt than the camera
 * sees. No real controller does that. Its cable is therefore cut until it has caught up. */
#include <fcntl.h>
#include <math.h>
#include <simavr/avr_eeprom.h>
#include <simavr/avr_extint.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define HZ (16e6 * 1.003) /* a resonator is never exact */
#define MOST_BEHIND_S 0.005
#define PIN(port, bit) avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(port), bit)
#define UART(irq) avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), irq)

static avr_t *avr;
static int port, points, uart_full, behind;
static double origin_s, started_s, mm_per_count, drive[64][2];
static long count;

static double now_s(void) { return started_s + avr->cycle / HZ; }

static double real_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9 - origin_s;
}

static double travel_mm(double time_s)
{
    double mm = 0;
    for (int leg = 0; leg < points && time_s > drive[leg][0]; leg++) {
        int last = leg + 1 == points;
        double span = (last ? time_s : fmin(time_s, drive[leg + 1][0])) - drive[leg][0];
        double rise = last ? 0 : (drive[leg + 1][1] - drive[leg][1]) / (drive[leg + 1][0] - drive[leg][0]);
        mm += span * (drive[leg][1] + rise * span / 2);
    }
    return mm;
}

static avr_cycle_count_t turn_encoder(avr_t *, avr_cycle_count_t when, void *)
{
    double counts = travel_mm(now_s()) / mm_per_count;
    double per_s = fabs(travel_mm(now_s() + 1e-3) / mm_per_count - counts) * 1e3;
    count += (lround(counts) > count) - (lround(counts) < count);
    avr_raise_irq(PIN('D', 2), (count + 1) >> 1 & 1);
    avr_raise_irq(PIN('D', 3), count >> 1 & 1);
    return when + HZ / fmax(2 * per_s, 1000);
}

static avr_cycle_count_t meet_the_world(avr_t *, avr_cycle_count_t when, void *)
{
    unsigned char byte;
    double ahead_s = now_s() - real_s();
    if (ahead_s > 0) usleep(ahead_s * 1e6);
    behind = -ahead_s > MOST_BEHIND_S;
    while (!behind && !uart_full && read(port, &byte, 1) == 1) avr_raise_irq(UART(UART_IRQ_INPUT), byte);
    ssize_t got = read(0, &byte, 1);
    if (got == 0) exit(0);
    if (got == 1 && (byte == 's' || byte == 'g')) avr_raise_irq(PIN('D', 4), byte == 's');
    if (got == 1 && (byte == 'r' || byte == 'h')) avr_raise_irq(PIN('C', 4), byte == 'h');
    return when + HZ / 1000;
}

static void on_byte(avr_irq_t *, uint32_t value, void *)
{
    if (!behind) (void)!write(port, &(unsigned char){value}, 1);
}

static void on_flow(avr_irq_t *, uint32_t, void *full) { uart_full = full != NULL; }
static void no_sleep(avr_t *, avr_cycle_count_t) {}
static void no_log(avr_t *, int, const char *, va_list) {}

static void on_output(avr_irq_t *irq, uint32_t level, void *lane)
{
    if ((irq->value ^ level) & 1) dprintf(1, "%.6f %ld %u\n", now_s(), (long)lane, level & 1);
}

int main(int argc, char **argv)
{
    elf_firmware_t firmware = {.frequency = 16000000};
    uint32_t flags = 0, boot = atoi(argv[3]);
    unsigned char unheard[256];
    port = atoi(argv[2]), origin_s = atof(argv[5]), mm_per_count = atof(argv[6]);
    for (int at = 7; at < argc; at += 2, points++) drive[points][0] = atof(argv[at]), drive[points][1] = atof(argv[at + 1]);
    fcntl(0, F_SETFL, O_NONBLOCK), fcntl(port, F_SETFL, O_NONBLOCK);

    avr_global_logger_set(no_log);
    if (elf_read_firmware(argv[1], &firmware) || !(avr = avr_make_mcu_by_name("atmega328p"))) return 1;
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    avr->sleep = no_sleep;
    /* Else simavr polls an encoder pin that is low at the start on every cycle, and cannot keep up. */
    for (int pin = 0; pin < 2; pin++) avr_extint_set_strict_lvl_trig(avr, pin, 0);
    avr_ioctl(avr, AVR_IOCTL_EEPROM_SET, &(avr_eeprom_desc_t){(uint8_t *)&boot, 0, sizeof boot});
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(UART(UART_IRQ_OUTPUT), on_byte, NULL);
    avr_irq_register_notify(UART(UART_IRQ_OUT_XON), on_flow, NULL);
    avr_irq_register_notify(UART(UART_IRQ_OUT_XOFF), on_flow, avr);
    for (long lane = 0; lane < 12; lane++) {
        avr_irq_t *pin = lane < 3 ? PIN('D', 5 + lane) : lane < 8 ? PIN('B', lane - 3) : PIN('C', lane - 8);
        avr_irq_register_notify(pin, on_output, (void *)lane);
    }

    usleep(atof(argv[4]) * 1e6); /* the bootloader */
    while (read(port, unheard, sizeof unheard) > 0) {}
    started_s = real_s();
    count = lround(travel_mm(started_s) / mm_per_count);
    avr_cycle_timer_register(avr, 1, turn_encoder, NULL);
    avr_cycle_timer_register(avr, 2, meet_the_world, NULL);
    for (int state = cpu_Running, stop_closed = 0; state != cpu_Crashed && state != cpu_Done; state = avr_run(avr)) {
        /* simavr lets the pull-ups overrule a pin on each write to its port, unless they are turned off. */
        if (!stop_closed && avr->data[0x2B] & 1 << 4) stop_closed = 1, avr_raise_irq(PIN('D', 4), 0);
        avr->data[0x2B] &= ~(stop_closed * 7 << 2);
    }
    return 1;
}
