#include "row.h"

#include <stddef.h>
#include <string.h>

#define SAMPLE_US UINT32_C(4096)
#define REST_MS 200

void pl_row_init(pl_row *row, uint8_t lanes, uint16_t most_on_ms, uint32_t now_us, uint32_t count)
{
    memset(row, 0, sizeof *row);
    row->lanes = lanes;
    row->most_on_us = most_on_ms * UINT32_C(1000);
    row->now_us = now_us;
    row->sampled_us = now_us;
    row->count = count;
    for (uint8_t each = 0; each < PL_SPEED_SAMPLES; each++) {
        row->samples[each].count = (uint16_t)count;
        row->samples[each].clock = (uint16_t)(now_us >> 4);
    }
}

void pl_pulse_end(pl_pulse *pulse, uint8_t result)
{
    pulse->phase = PL_TO_TELL;
    pulse->result = result;
}

bool pl_pulse_touched(const pl_pulse *pulse) { return pulse->phase >= PL_FIRING && pulse->result <= PL_MISSED; }

pl_pulse *pl_row_slot(pl_row *row, const uint8_t *id)
{
    for (pl_pulse *pulse = row->pulses; pulse < row->pulses + PL_SLOTS; pulse++) {
        /* The number's lowest byte tells most ids apart. */
        if (pulse->phase != PL_EMPTY && pulse->id[6] == id[6] && !memcmp(pulse->id, id, PL_ID_BYTES)) return pulse;
    }
    /* Going round keeps each finished id for as long as possible. */
    for (uint8_t tries = 0; tries < PL_SLOTS; tries++) {
        pl_pulse *pulse = row->pulses + row->next_slot;
        row->next_slot = (uint8_t)((row->next_slot + 1) % PL_SLOTS);
        if (pulse->phase != PL_EMPTY && pulse->phase != PL_DONE) continue;
        pulse->phase = PL_EMPTY;
        memcpy(pulse->id, id, PL_ID_BYTES);
        return pulse;
    }
    return NULL;
}

/* How far past its start a pulse will be once the valves have answered, at the present speed. */
static int32_t progress(const pl_row *row, const pl_pulse *pulse)
{
    if (!pulse->direction) return (int32_t)(row->now_us - pulse->start);
    int32_t rate = pulse->direction > 0 ? row->rate : -(int32_t)row->rate;
    uint32_t advance = rate > 0 ? ((uint32_t)(uint16_t)rate * pulse->lead + 128) >> 8 : 0;
    return (int32_t)((pulse->direction > 0 ? row->count - pulse->start : pulse->start - row->count) + advance);
}

void pl_row_schedule(pl_row *row, pl_pulse *pulse)
{
    pulse->phase = PL_WAITING;
    if (progress(row, pulse) > 0 || pl_past(row->now_us, pulse->until_us)) pl_pulse_end(pulse, PL_LATE);
}

static void measure_speed(pl_row *row)
{
    if (row->now_us - row->sampled_us < SAMPLE_US) return;
    uint8_t oldest = row->oldest_sample;
    uint16_t count = (uint16_t)row->count;
    uint16_t clock = (uint16_t)(row->now_us >> 4);
    int32_t moved = (int16_t)(count - row->samples[oldest].count);
    uint16_t elapsed = (uint16_t)(clock - row->samples[oldest].clock);
    row->rate = (int16_t)(elapsed ? moved * 2048 / (int32_t)elapsed : 0);
    row->samples[oldest].count = count;
    row->samples[oldest].clock = clock;
    row->oldest_sample = (uint8_t)((oldest + 1) % PL_SPEED_SAMPLES);
    row->sampled_us = row->now_us;
}

static void advance(pl_row *row, pl_pulse *pulse)
{
    int32_t past = progress(row, pulse);
    bool over = past >= 0 && (uint32_t)past >= pulse->length;
    bool timed_out = pl_past(row->now_us, pulse->until_us);
    if (pulse->phase == PL_FIRING) {
        if (over || timed_out) pl_pulse_end(pulse, over ? pulse->result : PL_MISSED);
    } else if (over || timed_out) {
        pl_pulse_end(pulse, PL_LATE);
    } else if (past >= 0) {
        pulse->phase = PL_FIRING;
        pulse->result = PL_PICKED;
        pulse->until_us = row->now_us + row->most_on_us;
    }
    if (pulse->phase == PL_FIRING && pulse->lanes & row->resting) pulse->result = PL_MISSED;
}

/* Pulses that overlap could hold a coil on for ever, so the limit is kept for each lane too. */
static void limit(pl_row *row, uint32_t wanted)
{
    uint16_t now = (uint16_t)(row->now_us >> 10);
    uint16_t most = (uint16_t)(row->most_on_us >> 10);
    uint32_t bit = 1;
    uint32_t busy = wanted | row->resting;
    for (uint8_t lane = 0; busy; lane++, bit <<= 1) {
        if (!(busy & bit)) continue;
        busy &= ~bit;
        uint16_t lasted = (uint16_t)(now - row->since[lane]);
        if (row->resting & bit ? lasted >= REST_MS : row->on & bit && lasted >= most) {
            row->resting ^= bit;
            row->since[lane] = now;
        } else if (!((row->on | row->resting) & bit)) {
            row->since[lane] = now;
        }
    }
    row->on = wanted & ~row->resting;
}

uint32_t pl_row_step(pl_row *row, uint32_t now_us, uint32_t count, bool allowed)
{
    uint32_t wanted = 0;
    row->now_us = now_us;
    row->count = count;
    measure_speed(row);
    for (pl_pulse *pulse = row->pulses; pulse < row->pulses + PL_SLOTS; pulse++) {
        if (pulse->phase != PL_WAITING && pulse->phase != PL_FIRING) continue;
        if (allowed) advance(row, pulse);
        else pl_pulse_end(pulse, pulse->phase == PL_FIRING ? PL_MISSED : PL_CANCELLED);
        if (pulse->phase == PL_FIRING) wanted |= pulse->lanes;
    }
    limit(row, wanted);
    return row->on;
}
