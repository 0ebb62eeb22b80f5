//! The part of isl's C interface that is used.

use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong};

macro_rules! opaque {
    ($($name:ident),*) => { $(#[repr(C)] pub struct $name { private: [u8; 0] })* };
}

opaque!(Ctx, Space, Set, BasicSet, BasicSetList, Mat, Val);

pub const ON_ERROR_CONTINUE: c_int = 1;
pub const DIM_CONSTANT: c_uint = 0;
pub const DIM_PARAMETER: c_uint = 1;
pub const DIM_SET: c_uint = 3;
pub const DIM_DIVISION: c_uint = 4;

#[link(name = "isl")]
unsafe extern "C" {
    pub fn isl_ctx_alloc() -> *mut Ctx;
    pub fn isl_ctx_free(context: *mut Ctx);
    pub fn isl_ctx_set_max_operations(context: *mut Ctx, limit: c_ulong);
    pub fn isl_ctx_reset_operations(context: *mut Ctx);
    pub fn isl_ctx_abort(context: *mut Ctx);
    pub fn isl_ctx_resume(context: *mut Ctx);
    pub fn isl_ctx_reset_error(context: *mut Ctx);
    pub fn isl_options_set_on_error(context: *mut Ctx, action: c_int) -> c_int;

    pub fn isl_set_read_from_str(context: *mut Ctx, text: *const c_char) -> *mut Set;
    pub fn isl_space_set_alloc(context: *mut Ctx, parameters: c_uint, dimensions: c_uint) -> *mut Space;
    pub fn isl_space_set_dim_name(
        space: *mut Space,
        kind: c_uint,
        at: c_uint,
        name: *const c_char,
    ) -> *mut Space;
    pub fn isl_basic_set_from_constraint_matrices(
        space: *mut Space,
        equalities: *mut Mat,
        inequalities: *mut Mat,
        a: c_uint,
        b: c_uint,
        c: c_uint,
        d: c_uint,
    ) -> *mut BasicSet;
    pub fn isl_set_from_basic_set(set: *mut BasicSet) -> *mut Set;
    pub fn isl_set_empty(space: *mut Space) -> *mut Set;
    pub fn isl_set_union(set: *mut Set, other: *mut Set) -> *mut Set;
    pub fn isl_set_copy(set: *mut Set) -> *mut Set;
    pub fn isl_set_free(set: *mut Set) -> *mut Set;
    pub fn isl_set_is_empty(set: *mut Set) -> c_int;
    pub fn isl_set_intersect(set: *mut Set, other: *mut Set) -> *mut Set;
    pub fn isl_set_subtract(set: *mut Set, other: *mut Set) -> *mut Set;
    pub fn isl_set_gist(set: *mut Set, context: *mut Set) -> *mut Set;
    pub fn isl_set_coalesce(set: *mut Set) -> *mut Set;
    pub fn isl_set_params(set: *mut Set) -> *mut Set;
    pub fn isl_set_remove_divs(set: *mut Set) -> *mut Set;
    pub fn isl_set_get_basic_set_list(set: *mut Set) -> *mut BasicSetList;

    pub fn isl_basic_set_list_size(list: *mut BasicSetList) -> c_int;
    pub fn isl_basic_set_list_get_at(list: *mut BasicSetList, at: c_int) -> *mut BasicSet;
    pub fn isl_basic_set_list_free(list: *mut BasicSetList) -> *mut BasicSetList;
    pub fn isl_basic_set_dim(set: *mut BasicSet, kind: c_uint) -> c_int;
    pub fn isl_basic_set_equalities_matrix(
        set: *mut BasicSet,
        a: c_uint,
        b: c_uint,
        c: c_uint,
        d: c_uint,
    ) -> *mut Mat;
    pub fn isl_basic_set_inequalities_matrix(
        set: *mut BasicSet,
        a: c_uint,
        b: c_uint,
        c: c_uint,
        d: c_uint,
    ) -> *mut Mat;
    pub fn isl_basic_set_free(set: *mut BasicSet) -> *mut BasicSet;

    pub fn isl_mat_alloc(context: *mut Ctx, rows: c_uint, columns: c_uint) -> *mut Mat;
    pub fn isl_mat_set_element_si(matrix: *mut Mat, row: c_int, column: c_int, value: c_int) -> *mut Mat;
    pub fn isl_mat_set_element_val(matrix: *mut Mat, row: c_int, column: c_int, value: *mut Val) -> *mut Mat;
    pub fn isl_mat_rows(matrix: *mut Mat) -> c_int;
    pub fn isl_mat_cols(matrix: *mut Mat) -> c_int;
    pub fn isl_mat_get_element_val(matrix: *mut Mat, row: c_int, column: c_int) -> *mut Val;
    pub fn isl_mat_free(matrix: *mut Mat) -> *mut Mat;

    pub fn isl_val_int_from_si(context: *mut Ctx, value: c_long) -> *mut Val;
    pub fn isl_val_cmp_si(value: *mut Val, other: c_long) -> c_int;
    pub fn isl_val_get_num_si(value: *mut Val) -> c_long;
    pub fn isl_val_free(value: *mut Val) -> *mut Val;
}

opaque!(UnionSet, UnionMap, Constraints, Schedule, AstBuild, AstNode, AstNodeList, AstExpr, Id);

unsafe extern "C" {
    pub fn free(memory: *mut c_char);

    pub fn isl_union_set_read_from_str(context: *mut Ctx, text: *const c_char) -> *mut UnionSet;
    pub fn isl_union_map_read_from_str(context: *mut Ctx, text: *const c_char) -> *mut UnionMap;
    pub fn isl_union_map_coalesce(map: *mut UnionMap) -> *mut UnionMap;
    pub fn isl_union_map_copy(map: *mut UnionMap) -> *mut UnionMap;
    pub fn isl_union_map_to_str(map: *mut UnionMap) -> *mut c_char;
    pub fn isl_union_map_free(map: *mut UnionMap) -> *mut UnionMap;

    pub fn isl_options_set_schedule_maximize_band_depth(context: *mut Ctx, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_whole_component(context: *mut Ctx, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_max_coefficient(context: *mut Ctx, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_max_constant_term(context: *mut Ctx, value: c_int) -> c_int;
    pub fn isl_schedule_constraints_on_domain(domain: *mut UnionSet) -> *mut Constraints;
    pub fn isl_schedule_constraints_set_validity(
        on: *mut Constraints,
        map: *mut UnionMap,
    ) -> *mut Constraints;
    pub fn isl_schedule_constraints_set_proximity(
        on: *mut Constraints,
        map: *mut UnionMap,
    ) -> *mut Constraints;
    pub fn isl_schedule_constraints_compute_schedule(on: *mut Constraints) -> *mut Schedule;
    pub fn isl_schedule_get_map(schedule: *mut Schedule) -> *mut UnionMap;
    pub fn isl_schedule_free(schedule: *mut Schedule) -> *mut Schedule;

    pub fn isl_ast_build_alloc(context: *mut Ctx) -> *mut AstBuild;
    pub fn isl_ast_build_node_from_schedule_map(build: *mut AstBuild, map: *mut UnionMap) -> *mut AstNode;
    pub fn isl_ast_build_free(build: *mut AstBuild) -> *mut AstBuild;
    pub fn isl_ast_node_get_type(node: *mut AstNode) -> c_int;
    pub fn isl_ast_node_free(node: *mut AstNode) -> *mut AstNode;
    pub fn isl_ast_node_for_get_iterator(node: *mut AstNode) -> *mut AstExpr;
    pub fn isl_ast_node_for_get_init(node: *mut AstNode) -> *mut AstExpr;
    pub fn isl_ast_node_for_get_cond(node: *mut AstNode) -> *mut AstExpr;
    pub fn isl_ast_node_for_get_inc(node: *mut AstNode) -> *mut AstExpr;
    pub fn isl_ast_node_for_get_body(node: *mut AstNode) -> *mut AstNode;
    pub fn isl_ast_node_if_get_cond(node: *mut AstNode) -> *mut AstExpr;
    pub fn isl_ast_node_if_get_then(node: *mut AstNode) -> *mut AstNode;
    pub fn isl_ast_node_if_has_else(node: *mut AstNode) -> c_int;
    pub fn isl_ast_node_if_get_else(node: *mut AstNode) -> *mut AstNode;
    pub fn isl_ast_node_block_get_children(node: *mut AstNode) -> *mut AstNodeList;
    pub fn isl_ast_node_user_get_expr(node: *mut AstNode) -> *mut AstExpr;
    pub fn isl_ast_node_list_size(list: *mut AstNodeList) -> c_int;
    pub fn isl_ast_node_list_get_at(list: *mut AstNodeList, at: c_int) -> *mut AstNode;
    pub fn isl_ast_node_list_free(list: *mut AstNodeList) -> *mut AstNodeList;
    pub fn isl_ast_expr_get_type(expr: *mut AstExpr) -> c_int;
    pub fn isl_ast_expr_get_id(expr: *mut AstExpr) -> *mut Id;
    pub fn isl_ast_expr_get_val(expr: *mut AstExpr) -> *mut Val;
    pub fn isl_ast_expr_get_op_type(expr: *mut AstExpr) -> c_int;
    pub fn isl_ast_expr_get_op_n_arg(expr: *mut AstExpr) -> c_int;
    pub fn isl_ast_expr_get_op_arg(expr: *mut AstExpr, at: c_int) -> *mut AstExpr;
    pub fn isl_ast_expr_free(expr: *mut AstExpr) -> *mut AstExpr;
    pub fn isl_id_get_name(id: *mut Id) -> *const c_char;
    pub fn isl_id_free(id: *mut Id) -> *mut Id;
}
