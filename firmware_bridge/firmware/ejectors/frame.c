#include "frame.h"

#include <string.h>

enum { HEAD = 3, CHECK = 2 };

uint16_t pl_get16(const uint8_t *from) { return (uint16_t)(from[0] | (uint16_t)from[1] << 8); }

uint32_t pl_get32(const uint8_t *from) { return pl_get16(from) | (uint32_t)pl_get16(from + 2) << 16; }

void pl_put16(uint8_t *to, uint16_t value)
{
    to[0] = (uint8_t)value;
    to[1] = (uint8_t)(value >> 8);
}

void pl_put32(uint8_t *to, uint32_t value)
{
    pl_put16(to, (uint16_t)value);
    pl_put16(to + 2, (uint16_t)(value >> 16));
}

/* CRC-16/CCITT-FALSE, a byte at a time and with no table. */
static uint16_t crc(const uint8_t *data, uint8_t length)
{
    uint16_t sum = 0xFFFF;
    while (length--) {
        uint8_t x = (uint8_t)(sum >> 8 ^ *data++);
        x = (uint8_t)(x ^ x >> 4);
        sum = (uint16_t)(sum << 8 ^ (uint16_t)x << 12 ^ (uint16_t)x << 5 ^ x);
    }
    return sum;
}

/* In place, so that the data begins at bytes[1]. A frame is too short to hold COBS's 254-byte runs. */
static bool unstuff(uint8_t *bytes, uint8_t length)
{
    uint16_t at = bytes[0];
    while (at < length) {
        uint8_t step = bytes[at];
        bytes[at] = 0;
        at = (uint16_t)(at + step);
    }
    return at == length;
}

bool pl_deframe(pl_deframer *deframer, uint8_t byte, pl_packet *packet)
{
    uint8_t length = deframer->length;
    uint8_t *data = deframer->bytes + 1;
    if (byte) {
        if (length < PL_LONGEST_FRAME) deframer->bytes[length] = byte;
        if (length <= PL_LONGEST_FRAME) deframer->length++;
        return false;
    }
    deframer->length = 0;
    if (length < 1 + HEAD + CHECK || length > PL_LONGEST_FRAME || !unstuff(deframer->bytes, length)) return false;
    length = (uint8_t)(length - 1 - CHECK);
    if (crc(data, length) != pl_get16(data + length)) return false;
    *packet = (pl_packet){data[0], pl_get16(data + 1), data + HEAD, (uint8_t)(length - HEAD)};
    return true;
}

uint8_t pl_frame(const pl_packet *packet, uint8_t *out)
{
    uint8_t *data = out + 2;
    uint8_t checked = (uint8_t)(HEAD + packet->length);
    uint8_t end = (uint8_t)(packet->length + PL_FRAME_OVERHEAD - 1);
    uint8_t zero = end;
    data[0] = packet->kind;
    pl_put16(data + 1, packet->number);
    if (packet->length) memcpy(data + HEAD, packet->body, packet->length);
    pl_put16(data + checked, crc(data, checked));
    out[0] = 0;
    out[1] = 0;
    out[end] = 0;
    /* Each zero becomes the distance to the next. */
    for (uint8_t at = (uint8_t)(end - 1); at; at--) {
        if (out[at]) continue;
        out[at] = (uint8_t)(zero - at);
        zero = at;
    }
    return (uint8_t)(end + 1);
}
