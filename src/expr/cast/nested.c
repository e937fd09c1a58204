/* Casts among lists, structs and maps. Their members are cast a vector at a time, and TRY_CAST
 * makes NULL of only the member that fails. */
#include "expr/cast/nested.h"

#include "expr/nested/item_set.h"
#include "expr/nested/list_walk.h"

/* The member of `from` that member `index` of `to` is made of, or from.member_count. Fields go by
 * name where both sides have names. */
static uint32_t source_member(sql_type from, sql_type to, uint32_t index) {
    if (from.id != TYPE_STRUCT || type_is_tuple(from) || type_is_tuple(to)) return index;
    return type_find_field(from, to.members[index].name, index);
}

static bool is_struct_to_map(sql_type from, sql_type to) {
    return from.id == TYPE_STRUCT && to.id == TYPE_MAP && !type_is_tuple(from);
}

bool cast_nested_exists(sql_type from, sql_type to) {
    if (is_struct_to_map(from, to)) {
        for (uint32_t i = 0; i < from.member_count; i++)
            if (!cast_exists(from.members[i].type, to.members[MAP_VALUE].type)) return false;
        return cast_exists(type_of(TYPE_VARCHAR), to.members[MAP_KEY].type);
    }
    if (from.id != to.id) return false;
    if ((type_is_tuple(from) || type_is_tuple(to)) && from.member_count != to.member_count)
        return false;
    bool has_match = false;
    for (uint32_t i = 0; i < to.member_count; i++) {
        uint32_t source = source_member(from, to, i);
        if (source == from.member_count) continue;
        if (!cast_exists(from.members[source].type, to.members[i].type)) return false;
        has_match = true;
    }
    return has_match;
}

static bool keys_stay_distinct(sql_type from, sql_type to) {
    sql_type key = from.members[MAP_KEY].type, new_key = to.members[MAP_KEY].type;
    return key.id == TYPE_NULL || type_equal(key, new_key) ||
           (cast_keeps_distinct(key, new_key) && !cast_can_fail(key, new_key));
}

bool cast_nested_can_fail(sql_type from, sql_type to) {
    if (from.id != to.id || (to.id == TYPE_MAP && !keys_stay_distinct(from, to))) return true;
    for (uint32_t i = 0; i < to.member_count; i++) {
        uint32_t source = source_member(from, to, i);
        if (source < from.member_count &&
            cast_can_fail(from.members[source].type, to.members[i].type))
            return true;
    }
    return false;
}

volley_status cast_vector(vector *column, size_t count, sql_type to, bool is_try, arena *scratch,
                          volley_error *err) {
    if (cast_is_free(column, to)) {
        column->type = to;
        return VOLLEY_OK;
    }
    TRY(vector_flatten(column, count, scratch, column, err));
    func_call call = {.node = &(expr){.kind = EXPR_CAST, .type = to, .is_try = is_try},
                      .args = column,
                      .arg_count = 1,
                      .count = count,
                      .validity = column->validity,
                      .scratch = scratch};
    void *values = ALLOC(scratch, char, count *storage_width(type_storage(to)));
    if (count) TRY(cast_kernel(values, &call, err));
    *column = vector_flat(to, values, call.validity);
    if (call.is_narrow) column->storage = STORAGE_I64;
    if (!call.has_nulls) return VOLLEY_OK;
    uint64_t *validity = ALLOC(scratch, uint64_t, bitmap_words(count));
    for (size_t i = 0; i < bitmap_words(count); i++)
        validity[i] = ~call.nulls[i] & (call.validity ? call.validity[i] : UINT64_MAX);
    column->validity = validity;
    return VOLLEY_OK;
}

static volley_status cast_field(const func_call *call, uint32_t source, sql_type to, vector *out,
                                volley_error *err) {
    if (source == call->args->type.member_count) {
        value nothing = value_null(to);
        return vector_constant(&nothing, call->scratch, out, err);
    }
    TRY(struct_unpack(call->args, source, call->count, call->scratch, out, err));
    return cast_vector(out, call->count, to, call->node->is_try, call->scratch, err);
}

static volley_status cast_structs(string_view *out, func_call *call, volley_error *err) {
    sql_type from = call->args->type, to = call->node->type;
    vector *fields = ALLOC(call->scratch, vector, to.member_count);
    for (uint32_t i = 0; i < to.member_count; i++)
        TRY(cast_field(call, source_member(from, to, i), to.members[i].type, &fields[i], err));
    return struct_pack(out, fields, to.member_count, call->count, call->scratch, err);
}

static volley_status cast_structs_to_maps(string_view *out, func_call *call, volley_error *err) {
    sql_type from = call->args->type, to = call->node->type;
    string_view *entries = ALLOC(call->scratch, string_view, call->count * from.member_count);
    string_view *column = ALLOC(call->scratch, string_view, call->count);
    for (uint32_t i = 0; i < from.member_count; i++) {
        const char *name = from.members[i].name;
        value key = {.type = type_of(TYPE_VARCHAR), .as.string = string_make(name, strlen(name))};
        vector pair[2];
        TRY(vector_constant(&key, call->scratch, &pair[MAP_KEY], err));
        TRY(cast_vector(&pair[MAP_KEY], call->count, to.members[MAP_KEY].type, call->node->is_try,
                        call->scratch, err));
        TRY(cast_field(call, i, to.members[MAP_VALUE].type, &pair[MAP_VALUE], err));
        TRY(struct_pack(column, pair, 2, call->count, call->scratch, err));
        for (size_t row = 0; row < call->count; row++)
            entries[row * from.member_count + i] = column[row];
    }
    vector all = vector_flat(type_element(to), entries, NULL);
    for (size_t row = 0; row < call->count; row++)
        TRY(list_make(&all, row * from.member_count, from.member_count, call->scratch, &out[row],
                      err));
    return VOLLEY_OK;
}

static volley_status cast_chunk(void *context, list_chunk *chunk, arena *scratch,
                                volley_error *err) {
    const expr *cast = ((const func_call *)context)->node;
    return cast_vector(&chunk->elements, chunk->count, type_element(cast->type), cast->is_try,
                       scratch, err);
}

static volley_status check_maps(const string_view *maps, func_call *call, volley_error *err) {
    item_set keys = {.scratch = call->scratch};
    for (size_t row = 0; row < call->count; row++) {
        if (!validity_get(call->validity, row)) continue;
        volley_status status = map_check_keys(&keys, &maps[row], call->node->type, err);
        if (status != VOLLEY_BAD_VALUE || !call->node->is_try) TRY(status);
        if (status != VOLLEY_OK) func_return_null(call, row);
    }
    return VOLLEY_OK;
}

volley_status cast_nested(void *out, func_call *call, volley_error *err) {
    sql_type from = call->args->type, to = call->node->type;
    if (to.id == TYPE_STRUCT) return cast_structs(out, call, err);
    if (from.id == TYPE_STRUCT) {
        TRY(cast_structs_to_maps(out, call, err));
    } else {
        TRY(list_rewrite(out, (list_walk){call->args, call->count}, type_element(to), cast_chunk,
                         call, call->scratch, err));
        if (to.id == TYPE_LIST || keys_stay_distinct(from, to)) return VOLLEY_OK;
    }
    return check_maps(out, call, err);
}
