/* Parses standard input with the firmware's codec, and writes each frame back as that encodes it. */
#include <stdio.h>

#include "s2r_frame.h"

int main(void) {
    static s2r_parser parser;
    static s2r_frame frame;
    static uint8_t wire[S2R_MAX_WIRE];
    for (int byte; (byte = getchar()) != EOF;) {
        if (!s2r_feed(&parser, (uint8_t)byte, &frame)) continue;
        fwrite(wire, 1, s2r_encode(&frame, wire), stdout);
        fprintf(stderr, "%u %u %lu %llu %llu %lu %u %g\n", frame.kind, frame.flags, (unsigned long)frame.sequence,
                (unsigned long long)frame.sent, (unsigned long long)frame.echo, (unsigned long)frame.held,
                frame.count, frame.count ? frame.values[0] : 0.0);
    }
    fprintf(stderr, "%lu %lu\n", (unsigned long)parser.corrupt, (unsigned long)parser.other_version);
    return 0;
}
