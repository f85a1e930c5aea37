/* A row of valves or flaps: pulses that wait for their count or their time, and the outputs that follow. */
#ifndef PL_ROW_H
#define PL_ROW_H

#include <stdbool.h>
#include <stdint.h>

#define PL_SLOTS 32
#define PL_MOST_LANES 32
#define PL_ID_BYTES 10
#define PL_SPEED_SAMPLES 8

enum { PL_EMPTY, PL_WAITING, PL_FIRING, PL_TO_TELL, PL_TELLING, PL_DONE };
enum { PL_PICKED, PL_MISSED, PL_LATE, PL_CANCELLED };

typedef struct {
    uint8_t id[PL_ID_BYTES];
    uint16_t revision;
    uint8_t phase, result;
    int8_t direction;    /* 1 or -1 for a pulse by count, and 0 for one by the clock */
    uint16_t lead;       /* the valves' delay, in steps of 128 us */
    uint32_t lanes;      /* a bit for each */
    uint32_t start, length;
    uint32_t until_us;   /* when it expires or must stop firing; later, when it was last told */
} pl_pulse;

typedef struct {
    pl_pulse pulses[PL_SLOTS];
    uint8_t next_slot, lanes;
    uint32_t most_on_us, now_us, count;
    struct { uint16_t count, clock; } samples[PL_SPEED_SAMPLES];
    uint8_t oldest_sample;
    uint32_t sampled_us;
    int16_t rate;        /* counts in 32.768 ms */
    uint32_t on, resting;
    uint16_t since[PL_MOST_LANES]; /* when each lane came on or began to rest, in steps of 1024 us */
} pl_row;

/* `most_on_ms` is at most 30,000. */
void pl_row_init(pl_row *row, uint8_t lanes, uint16_t most_on_ms, uint32_t now_us, uint32_t count);

/* Moves time and the belt on, and returns the outputs. Unless `allowed`, they are off and all pulses end. */
uint32_t pl_row_step(pl_row *row, uint32_t now_us, uint32_t count, bool allowed);

/* The slot that knows this id, else a free one with PL_EMPTY, else NULL. */
pl_pulse *pl_row_slot(pl_row *row, const uint8_t *id);

/* Lets a pulse that has been filled in wait, unless it is late already. */
void pl_row_schedule(pl_row *row, pl_pulse *pulse);

void pl_pulse_end(pl_pulse *pulse, uint8_t result);
bool pl_pulse_touched(const pl_pulse *pulse);

/* Right across a wrap. */
static inline bool pl_past(uint32_t now, uint32_t moment) { return now - moment - 1 < UINT32_C(0x7FFFFFFF); }

#endif
