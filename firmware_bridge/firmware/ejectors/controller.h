/* The controller's side of the serial protocol in docs/serial.md. It touches no hardware: a board's main
 * loop calls pl_step, then pl_receive for each byte that came in, then pl_transmit while it has room. */
#ifndef PL_CONTROLLER_H
#define PL_CONTROLLER_H

#include "frame.h"
#include "row.h"

#define PL_LONGEST_SENT (15 + PL_FRAME_OVERHEAD)
#define PL_ACKS 8

typedef struct {
    pl_row row;
    pl_deframer deframer;
    uint32_t boot, heartbeat_us, state_us, stopped_us;
    bool counting, host_alive, armed, stop_input, stopped;
    /* The drive's run signal. A board that has an input for it calls pl_set_running. */
    bool has_run_input, running;
    uint16_t acks[PL_ACKS];
    uint8_t ack_count;
} pl_controller;

/* `boot` must differ from the last start's. `counting` is whether there is an encoder. */
void pl_init(pl_controller *controller, uint32_t boot, uint8_t lanes, uint16_t most_on_ms, bool counting,
             uint32_t now_us, uint32_t count);

/* Returns the outputs, a bit for each lane. Call it at least once a millisecond. */
uint32_t pl_step(pl_controller *controller, uint32_t now_us, uint32_t count, bool stop_input);

/* Call it on each turn, if the board has an input for the drive's run signal. */
void pl_set_running(pl_controller *controller, bool running);

void pl_receive(pl_controller *controller, uint8_t byte);

/* Writes the next frame, of up to PL_LONGEST_SENT bytes, and returns its length, or 0 if there is none. */
uint8_t pl_transmit(pl_controller *controller, uint8_t *out);

#endif
