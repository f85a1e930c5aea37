#include "controller.h"

#include <stddef.h>
#include <string.h>

#define VERSION 1
#define STATE_EVERY_US UINT32_C(20000)
#define RESEND_US UINT32_C(50000)
#define HEARTBEAT_LOST_US UINT32_C(500000)
/* A stop is reported for at least this long, however briefly the input opened. */
#define STOP_SHOWN_US UINT32_C(200000)

enum { ACK = 1, STATE, PICK, CANCEL, OUTCOME, HEARTBEAT, FIRE };
enum { READY = 1, STOPPED = 2, COUNTING = 4, HAS_RUN_INPUT = 16, RUNNING = 32 };
enum { COMMAND_HEAD = PL_ID_BYTES + 6, FIRE_BODY = 17 };

void pl_init(pl_controller *controller, uint32_t boot, uint8_t lanes, uint16_t most_on_ms, bool counting,
             uint32_t now_us, uint32_t count)
{
    memset(controller, 0, sizeof *controller);
    pl_row_init(&controller->row, lanes, most_on_ms, now_us, count);
    controller->boot = boot;
    controller->counting = counting;
    controller->state_us = now_us;
}

static bool allowed(const pl_controller *controller)
{
    return controller->host_alive && controller->armed && !controller->stopped;
}

uint32_t pl_step(pl_controller *controller, uint32_t now_us, uint32_t count, bool stop_input)
{
    if (now_us - controller->heartbeat_us > HEARTBEAT_LOST_US) controller->host_alive = false;
    controller->stop_input = stop_input;
    if (stop_input) {
        controller->stopped = true;
        controller->stopped_us = now_us;
    }
    return pl_row_step(&controller->row, now_us, count, allowed(controller));
}

void pl_set_running(pl_controller *controller, bool running)
{
    controller->has_run_input = true;
    controller->running = running;
}

static void take_heartbeat(pl_controller *controller, bool armed)
{
    uint32_t now_us = controller->row.now_us;
    controller->heartbeat_us = now_us;
    /* A stop holds until the daemon has disarmed, and it takes a daemon that was listening to see it. */
    if (!controller->host_alive) controller->stopped_us = now_us;
    if (!armed && !controller->stop_input && now_us - controller->stopped_us > STOP_SHOWN_US)
        controller->stopped = false;
    controller->host_alive = true;
    controller->armed = armed;
}

static void take_fire(pl_controller *controller, pl_pulse *pulse, const uint8_t *body)
{
    uint8_t first = body[0];
    uint8_t last = body[1];
    uint8_t counted = body[2];
    uint32_t length = pl_get32(body + 7);
    uint32_t lead_us = pl_get16(body + 11) * UINT32_C(100);
    bool down = length >> 31;
    if (!allowed(controller) || first > last || last >= controller->row.lanes ||
        (counted ? !controller->counting : down)) {
        pl_pulse_end(pulse, PL_CANCELLED);
        return;
    }
    pulse->lanes = (UINT32_C(2) << last) - (UINT32_C(1) << first);
    pulse->direction = (int8_t)(!counted ? 0 : down ? -1 : 1);
    pulse->start = pl_get32(body + 3) - (counted ? 0 : lead_us);
    pulse->length = down ? -length : length;
    pulse->lead = (uint16_t)((lead_us + 64) >> 7);
    pulse->until_us = pl_get32(body + 13);
    pl_row_schedule(&controller->row, pulse);
}

/* False if it cannot be taken now. The daemon then repeats it until it expires. */
static bool take_command(pl_controller *controller, const pl_packet *packet)
{
    if (packet->length < COMMAND_HEAD + (packet->kind == FIRE ? FIRE_BODY : 0)) return false;
    if (pl_get32(packet->body + PL_ID_BYTES + 2) != controller->boot) return true;
    uint16_t revision = pl_get16(packet->body + PL_ID_BYTES);
    pl_pulse *pulse = pl_row_slot(&controller->row, packet->body);
    if (!pulse) return false;
    if (pulse->phase != PL_EMPTY && (revision <= pulse->revision || pl_pulse_touched(pulse))) return true;
    pulse->revision = revision;
    if (packet->kind == FIRE) take_fire(controller, pulse, packet->body + COMMAND_HEAD);
    else pl_pulse_end(pulse, PL_CANCELLED);
    return true;
}

/* An outcome's number names its slot, and differs between the slot's successive outcomes. */
static uint16_t number_of(const pl_controller *controller, const pl_pulse *pulse)
{
    uint16_t slot = (uint16_t)(pulse - controller->row.pulses);
    return (uint16_t)((pl_get16(pulse->id + 6) * 8u + pulse->revision) * PL_SLOTS + slot);
}

static void take_ack(pl_controller *controller, uint16_t number)
{
    pl_pulse *pulse = controller->row.pulses + number % PL_SLOTS;
    if (pulse->phase == PL_TELLING && number_of(controller, pulse) == number) pulse->phase = PL_DONE;
}

void pl_receive(pl_controller *controller, uint8_t byte)
{
    pl_packet packet;
    if (!pl_deframe(&controller->deframer, byte, &packet)) return;
    if (packet.kind == ACK) {
        take_ack(controller, packet.number);
    } else if (packet.kind == HEARTBEAT && packet.length) {
        take_heartbeat(controller, packet.body[0]);
    } else if (packet.kind == FIRE || packet.kind == CANCEL || packet.kind == PICK) {
        if (take_command(controller, &packet) && controller->ack_count < PL_ACKS)
            controller->acks[controller->ack_count++] = packet.number;
    }
}

static uint8_t tell_state(pl_controller *controller, uint8_t *out)
{
    uint8_t body[15] = {VERSION, controller->stopped ? STOPPED : READY, controller->row.lanes};
    if (controller->counting) body[1] |= COUNTING;
    if (controller->has_run_input) body[1] |= HAS_RUN_INPUT;
    if (controller->running) body[1] |= RUNNING;
    pl_put32(body + 3, controller->boot);
    controller->state_us = controller->row.now_us;
    pl_put32(body + 7, controller->state_us);
    pl_put32(body + 11, controller->row.count);
    return pl_frame(&(pl_packet){STATE, 0, body, sizeof body}, out);
}

static uint8_t tell_outcome(pl_controller *controller, pl_pulse *pulse, uint8_t *out)
{
    uint8_t body[PL_ID_BYTES + 3];
    memcpy(body, pulse->id, PL_ID_BYTES);
    pl_put16(body + PL_ID_BYTES, pulse->revision);
    body[PL_ID_BYTES + 2] = pulse->result;
    pulse->phase = PL_TELLING;
    pulse->until_us = controller->row.now_us;
    return pl_frame(&(pl_packet){OUTCOME, number_of(controller, pulse), body, sizeof body}, out);
}

uint8_t pl_transmit(pl_controller *controller, uint8_t *out)
{
    pl_row *row = &controller->row;
    if (row->now_us - controller->state_us >= STATE_EVERY_US) return tell_state(controller, out);
    if (controller->ack_count) return pl_frame(&(pl_packet){ACK, controller->acks[--controller->ack_count], NULL, 0}, out);
    for (pl_pulse *pulse = row->pulses; pulse < row->pulses + PL_SLOTS; pulse++) {
        bool again = pulse->phase == PL_TELLING && controller->host_alive && row->now_us - pulse->until_us >= RESEND_US;
        if (pulse->phase == PL_TO_TELL || again) return tell_outcome(controller, pulse, out);
    }
    return 0;
}
