#include "format/parquet/writer_thrift.h"

enum { NIBBLE_MAX = 15 };

static void put_byte(text_builder *out, uint64_t byte) {
    text_append(out, &(char){(char)byte}, 1);
}

void thrift_put_varint(text_builder *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7) put_byte(out, number | 0x80);
    put_byte(out, number);
}

static void put_field(thrift_encoder *encoder, unsigned id, thrift_type type) {
    if (id == THRIFT_NO_FIELD) return;
    unsigned delta = id - encoder->last_ids[encoder->depth];
    assert(delta >= 1 && delta <= NIBBLE_MAX);
    put_byte(encoder->out, delta << 4 | type);
    encoder->last_ids[encoder->depth] = (uint8_t)id;
}

static void put_zigzag(thrift_encoder *encoder, unsigned id, thrift_type type, int64_t number) {
    put_field(encoder, id, type);
    thrift_put_varint(encoder->out, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

void thrift_put_bool(thrift_encoder *encoder, unsigned id, bool flag) {
    put_field(encoder, id, flag ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_i32(thrift_encoder *encoder, unsigned id, int32_t number) {
    put_zigzag(encoder, id, THRIFT_I32, number);
}

void thrift_put_i64(thrift_encoder *encoder, unsigned id, int64_t number) {
    put_zigzag(encoder, id, THRIFT_I64, number);
}

void thrift_put_binary(thrift_encoder *encoder, unsigned id, const void *bytes, size_t size) {
    put_field(encoder, id, THRIFT_BINARY);
    thrift_put_varint(encoder->out, size);
    text_append(encoder->out, bytes, size);
}

void thrift_put_string(thrift_encoder *encoder, unsigned id, const char *text) {
    thrift_put_binary(encoder, id, text, strlen(text));
}

void thrift_put_list(thrift_encoder *encoder, unsigned id, thrift_type item_type, size_t count) {
    put_field(encoder, id, THRIFT_LIST);
    put_byte(encoder->out, MIN(count, NIBBLE_MAX) << 4 | item_type);
    if (count >= NIBBLE_MAX) thrift_put_varint(encoder->out, count);
}

void thrift_put_struct(thrift_encoder *encoder, unsigned id) {
    put_field(encoder, id, THRIFT_STRUCT);
    assert(encoder->depth + 1 < THRIFT_ENCODER_DEPTH_MAX);
    encoder->last_ids[++encoder->depth] = 0;
}

void thrift_put_end(thrift_encoder *encoder) {
    put_byte(encoder->out, THRIFT_STOP);
    encoder->depth--;
}

void thrift_put_empty_struct(thrift_encoder *encoder, unsigned id) {
    thrift_put_struct(encoder, id);
    thrift_put_end(encoder);
}
