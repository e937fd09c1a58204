/* Hashes. The cryptographic ones are Nettle's. */
#include "expr/functions/text_kernel.h"
#include "vector/hash.h"
#include <nettle/base16.h>
#include <nettle/md5.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>

enum { MD5, SHA1, SHA256 };
static const struct nettle_hash *const algorithms[] = {
    [MD5] = &nettle_md5, [SHA1] = &nettle_sha1, [SHA256] = &nettle_sha256};

static void digest(uint8_t *out, const struct nettle_hash *algorithm, byte_span data) {
    union {
        struct md5_ctx md5;
        struct sha1_ctx sha1;
        struct sha256_ctx sha256;
    } state;
    algorithm->init(&state);
    algorithm->update(&state, data.length, (const uint8_t *)data.bytes);
    algorithm->digest(&state, algorithm->digest_size, out);
}

/* The variant is the algorithm. */
ROW_KERNEL(digest_text, string_view) {
    const struct nettle_hash *algorithm = algorithms[row->variant];
    uint8_t bytes[SHA256_DIGEST_SIZE];
    digest(bytes, algorithm, SPAN_ARG(0));
    size_t length = BASE16_ENCODE_LENGTH(algorithm->digest_size);
    char *text = ALLOC(row->call->scratch, char, length);
    base16_encode_update(text, algorithm->digest_size, bytes);
    return text_return(out, text, text + length);
}

/* The variant is where in the digest the half starts. */
ROW_KERNEL(md5_half, int128) {
    uint8_t bytes[MD5_DIGEST_SIZE];
    digest(bytes, &nettle_md5, SPAN_ARG(0));
    *out = LOAD(uint64_t, bytes + row->variant);
    return VOLLEY_OK;
}

/* As a HUGEINT, half of the results would be negative, and their remainders not DuckDB's. */
static volley_status refuse_md5_number(UNUSED func_binding *call, volley_error *err) {
    error_format(err, VOLLEY_UNSUPPORTED, "md5_number(), a UHUGEINT, is not supported");
    return error_hint(err, "md5_number_lower() and md5_number_upper() give its halves.");
}

static volley_status hash_any(void *out, func_call *call, volley_error *err) {
    uint64_t *hashes = ALLOC(call->scratch, uint64_t, call->count);
    TRY(hash_columns(hashes, call->args, call->arg_count, call->count, call->scratch, err));
    for (size_t i = 0; i < call->count; i++) ((int128 *)out)[i] = hashes[i];
    return VOLLEY_OK;
}

#define OF_BYTES(function_name, type, function, kind, ...)                                         \
    {.name = (function_name),                                                                      \
     GIVES(type, function, ROW_TOTAL, TYPE_VARCHAR),                                               \
     .variant = (kind),                                                                            \
     __VA_ARGS__},                                                                                 \
    {                                                                                              \
        .name = (function_name), GIVES(type, function, ROW_TOTAL, TYPE_BLOB), .variant = (kind)    \
    }

const func_def digest_functions[] = {
    OF_BYTES("md5", TYPE_VARCHAR, digest_text, MD5, .doc = "The MD5 digest, in hexadecimal.",
             .example = {"md5('a')", "0cc175b9c0f1b6a831c399e269772661"}),
    OF_BYTES("sha1", TYPE_VARCHAR, digest_text, SHA1, .doc = "The SHA-1 digest, in hexadecimal.",
             .example = {"left(sha1('a'), 16)", "86f7e437faa5a7fc"}),
    OF_BYTES("sha256", TYPE_VARCHAR, digest_text, SHA256,
             .doc = "The SHA-256 digest, in hexadecimal.",
             .example = {"left(sha256('a'), 16)", "ca978112ca1bbdca"}),
    OF_BYTES("md5_number_upper", TYPE_UBIGINT, md5_half, 0,
             .doc = "The first eight bytes of the MD5 digest, as a little-endian number.",
             .example = {"md5_number_upper('a')", "12157170054180749580"}),
    OF_BYTES("md5_number_lower", TYPE_UBIGINT, md5_half, MD5_DIGEST_SIZE / 2,
             .doc = "The last eight bytes of the MD5 digest, as a little-endian number.",
             .example = {"md5_number_lower('a')", "7000413967451013937"}),
    {.name = "md5_number", .params = {PARAM_ANY}, .bind = refuse_md5_number},
    {.name = "hash",
     GIVES(TYPE_UBIGINT, hash_any, FUNC_VARIADIC | FUNC_TAKES_CONSTANTS | FUNC_TAKES_NARROW,
           PARAM_ANY),
     .doc = "A fast 64-bit hash of values of any types, NULL included. It is not DuckDB's, and may "
            "change between releases.",
     .example = {"hash('a', 1) = hash('a', 1)", "true"}},
    {0},
};
