#include "optimizer/cost/cost.h"

#include "optimizer/physical/trace.h"
#include <math.h>

#define DENSE_RANGE_MAX 3e8
#define BUILD_BYTE_NS 0.5
#define RUNTIME_FILTER_NS 1.0
#define PAIR_NS 2.0
#define OUTPUT_BYTE_NS 0.1
#define GROUP_ROW_NS 10.0
static const double build_row_ns[] = {[KEY_NONE] = 3, [KEY_DENSE] = 6, [KEY_HASHED] = 15};
static const double probe_row_ns[] = {[KEY_NONE] = 1, [KEY_DENSE] = 3, [KEY_HASHED] = 10};

double opt_join_cost(join_shape shape) {
    double matches_per_row = shape.build_rows * (shape.form == KEY_NONE ? 1 : shape.selectivity);
    double cost =
        shape.build_rows * (build_row_ns[shape.form] + BUILD_BYTE_NS * shape.build_bytes) +
        shape.probe_rows * matches_per_row * PAIR_NS;
    if (!shape.filters_probe) return cost + shape.probe_rows * probe_row_ns[shape.form];
    double survival = fmin(1, matches_per_row);
    return cost + shape.probe_rows * (RUNTIME_FILTER_NS + survival * probe_row_ns[shape.form]) -
           shape.probe_work * (1 - survival);
}

double opt_output_cost(double rows, double bytes) {
    return rows * bytes * OUTPUT_BYTE_NS;
}

key_form opt_key_form(const opt_context *ctx, const expr *key) {
    key_range range = opt_facts(ctx, key).range;
    return range.is_known && (double)range.max - (double)range.min < DENSE_RANGE_MAX ? KEY_DENSE
                                                                                     : KEY_HASHED;
}

static double work_within(const plan_node *node, int depth) {
    if (depth == TRACE_DEPTH_MAX || node->kind == PLAN_LIMIT) return 0;
    double work = 0;
    if (node->kind == PLAN_AGGREGATE) work = node->inputs.items[0]->estimated_rows * GROUP_ROW_NS;
    if (node->kind == PLAN_JOIN) work = node->estimated_rows * (probe_row_ns[KEY_DENSE] + PAIR_NS);
    LIST_EACH (input, node->inputs) work += work_within(*input, depth + 1);
    return work;
}

double opt_reducible_work(const plan_node *node, const expr *key) {
    return opt_reaches_scan(node, key) ? work_within(node, 0) : 0;
}

void opt_join_shapes(const opt_context *ctx, const plan_node *join, join_shape shapes[2]) {
    join_kind kind = join->join.kind;
    expr_list keys = join->join.keys;
    for (uint32_t probe_side = 0; probe_side < 2; probe_side++) {
        const plan_node *probe = join->inputs.items[probe_side],
                        *build = join->inputs.items[!probe_side];
        bool has_payload = plan_join_gives(kind, !probe_side) || join->join.conditions.count;
        bool drops_unmatched =
            kind == JOIN_INNER || kind == JOIN_SEMI || (probe_side && kind != JOIN_FULL);
        join_shape shape = {.form = keys.count ? KEY_HASHED : KEY_NONE,
                            .probe_rows = probe->estimated_rows,
                            .build_rows = build->estimated_rows,
                            .build_bytes = has_payload ? opt_row_bytes(ctx, build->columns) : 0,
                            .selectivity = opt_key_selectivity(ctx, join)};
        LIST_EACH (key, keys) {
            if ((*key)->op != COMPARE_EQ) continue;
            if (keys.count == 1) shape.form = opt_key_form(ctx, (*key)->args[!probe_side]);
            shape.filters_probe = drops_unmatched;
            shape.probe_work =
                fmax(shape.probe_work, opt_reducible_work(probe, (*key)->args[probe_side]));
        }
        shapes[probe_side] = shape;
    }
}

volley_status opt_flip_if_cheaper(opt_context *ctx, plan_node *join, const join_shape shapes[2],
                                  volley_error *err) {
    if (!opt_can_flip(join->join.kind)) return VOLLEY_OK;
    return opt_join_cost(shapes[1]) < opt_join_cost(shapes[0]) ? opt_flip_join(ctx, join, err)
                                                               : VOLLEY_OK;
}
