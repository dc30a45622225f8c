/* The sim2real_ros device frame, version 1. See docs/hil.md.
 *
 * One file of C99: no allocation, no I/O, any byte order, IEEE 754 floats.
 *
 *     static s2r_parser parser;                    zeroed is ready
 *     static s2r_frame frame;
 *     if (s2r_feed(&parser, byte, &frame)) ...     for each byte received
 *     size_t n = s2r_encode(&frame, wire);         then send n bytes of wire[S2R_MAX_WIRE]
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef S2R_FRAME_H
#define S2R_FRAME_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A state has 16 + 3 values per joint, and a command 5 per joint. Define it lower to save memory. */
#ifndef S2R_MAX_VALUES
#define S2R_MAX_VALUES 1280
#endif

#define S2R_VERSION 1
#define S2R_HEADER 28
#define S2R_MAX_BYTES (S2R_HEADER + 4 * S2R_MAX_VALUES + 4)
#define S2R_MAX_WIRE (S2R_MAX_BYTES + S2R_MAX_BYTES / 254 + 3)

enum { S2R_STATE = 1, S2R_COMMAND = 2, S2R_STATUS = 3, S2R_MODE = 4 };
enum { S2R_EMULATED = 1, S2R_IN_CONTROL = 2, S2R_THROTTLED = 4 };

typedef struct {
    uint8_t kind, flags;
    uint32_t sequence; /* one more than in the last frame sent */
    uint64_t sent;     /* microseconds on the sender's clock */
    uint64_t echo;     /* `sent` of the last frame received, or 0 */
    uint32_t held;     /* microseconds since that one came */
    uint16_t count;
    float values[S2R_MAX_VALUES];
} s2r_frame;

typedef struct {
    uint8_t bytes[S2R_MAX_BYTES];
    size_t length; /* one past the buffer's size marks a frame that is too long */
    uint8_t code, left;
    uint32_t corrupt, other_version;
} s2r_parser;

typedef struct {
    uint8_t *wire;
    size_t length, code_at;
    uint32_t crc;
} s2r_writer;

static inline uint32_t s2r_crc_step(uint32_t crc, uint8_t byte) {
    crc ^= byte;
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1u ? 0xEDB88320u : 0u);
    return crc;
}

static inline void s2r_end_run(s2r_writer *writer) {
    writer->wire[writer->code_at] = (uint8_t)(writer->length - writer->code_at);
    writer->code_at = writer->length++;
}

static inline void s2r_put(s2r_writer *writer, uint64_t value, int size) {
    for (; size > 0; size--, value >>= 8) {
        uint8_t byte = (uint8_t)value;
        writer->crc = s2r_crc_step(writer->crc, byte);
        if (byte) writer->wire[writer->length++] = byte;
        if (!byte || writer->length - writer->code_at == 255) s2r_end_run(writer);
    }
}

/* Returns the number of bytes written, or 0 if the frame has too many values. */
static inline size_t s2r_encode(const s2r_frame *frame, uint8_t wire[S2R_MAX_WIRE]) {
    s2r_writer writer = {wire, 2, 1, 0xFFFFFFFFu};
    if (frame->count > S2R_MAX_VALUES) return 0;
    wire[0] = 0;
    s2r_put(&writer, S2R_VERSION, 1);
    s2r_put(&writer, frame->kind, 1);
    s2r_put(&writer, frame->flags, 2);
    s2r_put(&writer, frame->sequence, 4);
    s2r_put(&writer, frame->sent, 8);
    s2r_put(&writer, frame->echo, 8);
    s2r_put(&writer, frame->held, 4);
    for (size_t index = 0; index < frame->count; index++) {
        uint32_t bits;
        memcpy(&bits, &frame->values[index], 4);
        s2r_put(&writer, bits, 4);
    }
    s2r_put(&writer, (uint32_t)~writer.crc, 4);
    s2r_end_run(&writer);
    wire[writer.length - 1] = 0;
    return writer.length;
}

static inline uint64_t s2r_get(const uint8_t *bytes, int size) {
    uint64_t value = 0;
    while (size-- > 0) value = value << 8 | bytes[size];
    return value;
}

static inline void s2r_keep(s2r_parser *parser, uint8_t byte) {
    if (parser->length < S2R_MAX_BYTES) parser->bytes[parser->length] = byte;
    if (parser->length <= S2R_MAX_BYTES) parser->length++;
}

static inline int s2r_is_intact(const s2r_parser *parser) {
    uint32_t crc = 0xFFFFFFFFu;
    size_t length = parser->length;
    if (parser->left || length < S2R_HEADER + 4 || length > S2R_MAX_BYTES || length % 4) return 0;
    for (size_t index = 0; index < length - 4; index++) crc = s2r_crc_step(crc, parser->bytes[index]);
    return (uint32_t)~crc == s2r_get(parser->bytes + length - 4, 4);
}

static inline void s2r_unpack(const s2r_parser *parser, s2r_frame *frame) {
    const uint8_t *bytes = parser->bytes;
    frame->kind = bytes[1];
    frame->flags = bytes[2];
    frame->sequence = (uint32_t)s2r_get(bytes + 4, 4);
    frame->sent = s2r_get(bytes + 8, 8);
    frame->echo = s2r_get(bytes + 16, 8);
    frame->held = (uint32_t)s2r_get(bytes + 24, 4);
    frame->count = (uint16_t)((parser->length - S2R_HEADER - 4) / 4);
    for (size_t index = 0; index < frame->count; index++) {
        uint32_t bits = (uint32_t)s2r_get(bytes + S2R_HEADER + 4 * index, 4);
        memcpy(&frame->values[index], &bits, 4);
    }
}

/* Returns 1 when `byte` completes a sound frame, which is then in `frame`. */
static inline int s2r_feed(s2r_parser *parser, uint8_t byte, s2r_frame *frame) {
    int complete = 0;
    if (byte && parser->left) {
        s2r_keep(parser, byte);
        parser->left--;
    } else if (byte) {
        if (parser->code && parser->code != 255) s2r_keep(parser, 0);
        parser->code = byte;
        parser->left = (uint8_t)(byte - 1);
    } else if (parser->code) {
        if (!s2r_is_intact(parser)) parser->corrupt++;
        else if (parser->bytes[0] != S2R_VERSION) parser->other_version++;
        else complete = 1;
        if (complete) s2r_unpack(parser, frame);
        parser->length = 0;
        parser->code = parser->left = 0;
    }
    return complete;
}

#endif
