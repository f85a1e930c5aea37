/* Packets on a byte stream: a zero, COBS(kind, number, body, CRC-16), a zero. */
#ifndef PL_FRAME_H
#define PL_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#define PL_LONGEST_FRAME 160
/* The zeros, COBS's first byte, the kind, the number and the CRC. */
#define PL_FRAME_OVERHEAD 8

typedef struct {
    uint8_t bytes[PL_LONGEST_FRAME];
    uint8_t length;
} pl_deframer;

typedef struct {
    uint8_t kind;
    uint16_t number;
    const uint8_t *body;
    uint8_t length;
} pl_packet;

/* True when this byte ends an undamaged packet, whose body is good until the next call. */
bool pl_deframe(pl_deframer *deframer, uint8_t byte, pl_packet *packet);

/* Writes packet->length + PL_FRAME_OVERHEAD bytes, and returns that count. */
uint8_t pl_frame(const pl_packet *packet, uint8_t *out);

uint16_t pl_get16(const uint8_t *from);
uint32_t pl_get32(const uint8_t *from);
void pl_put16(uint8_t *to, uint16_t value);
void pl_put32(uint8_t *to, uint32_t value);

#endif
