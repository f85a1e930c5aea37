/* The firmware's core on the host. Each line of input is "time_us count stop hex", for one turn of a main loop.
 * The answer is "outputs hex". With an argument, it only frames again each packet that it finds in the bytes. */
#include <stdio.h>

#include "controller.h"

static void print(const uint8_t *bytes, uint8_t length)
{
    while (length--) printf("%02x", *bytes++);
}

int main(int argc, char **argv)
{
    static pl_controller controller;
    static char hex[65536];
    uint32_t now_us, count, stop;
    uint8_t byte, frame[255], length;
    pl_packet packet;
    (void)argv;
    for (int turn = 0; scanf("%u %u %u %65535s", &now_us, &count, &stop, hex) == 4; turn++) {
        if (!turn) pl_init(&controller, 7, 12, 1000, true, now_us, count);
        printf("%u -", pl_step(&controller, now_us, count, stop));
        for (const char *at = hex + 1; sscanf(at, "%2hhx", &byte) == 1; at += 2) {
            if (argc == 1) pl_receive(&controller, byte);
            else if (pl_deframe(&controller.deframer, byte, &packet)) print(frame, pl_frame(&packet, frame));
        }
        while (argc == 1 && (length = pl_transmit(&controller, frame))) print(frame, length);
        puts("");
        fflush(stdout);
    }
    return 0;
}
