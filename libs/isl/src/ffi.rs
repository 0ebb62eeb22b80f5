//! The part of isl's C interface that is used.

use crate::owned::Object;
use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};

macro_rules! opaque {
    ($($name:ident),*) => { $(#[repr(C)] pub struct $name { private: [u8; 0] })* };
}

/// The types to which references are held, each with its functions that take one and give one up.
macro_rules! objects {
    ($($name:ident: $copy:ident, $free:ident;)*) => {$(
        opaque!($name);

        unsafe extern "C" {
            fn $copy(object: *mut $name) -> *mut $name;
            fn $free(object: *mut $name) -> *mut $name;
        }

        impl Object for $name {
            const COPY: unsafe extern "C" fn(*mut $name) -> *mut $name = $copy;
            const FREE: unsafe extern "C" fn(*mut $name) -> *mut $name = $free;
        }
    )*};
}

opaque!(Constraints, Ctx, IdList, LocalSpace, PwAff);

objects! {
    Aff: isl_aff_copy, isl_aff_free;
    AstBuild: isl_ast_build_copy, isl_ast_build_free;
    AstExpr: isl_ast_expr_copy, isl_ast_expr_free;
    AstNode: isl_ast_node_copy, isl_ast_node_free;
    AstNodeList: isl_ast_node_list_copy, isl_ast_node_list_free;
    BasicSet: isl_basic_set_copy, isl_basic_set_free;
    BasicSetList: isl_basic_set_list_copy, isl_basic_set_list_free;
    Id: isl_id_copy, isl_id_free;
    Map: isl_map_copy, isl_map_free;
    MapList: isl_map_list_copy, isl_map_list_free;
    Mat: isl_mat_copy, isl_mat_free;
    MultiAff: isl_multi_aff_copy, isl_multi_aff_free;
    PwMultiAff: isl_pw_multi_aff_copy, isl_pw_multi_aff_free;
    Schedule: isl_schedule_copy, isl_schedule_free;
    Set: isl_set_copy, isl_set_free;
    Space: isl_space_copy, isl_space_free;
    UnionMap: isl_union_map_copy, isl_union_map_free;
    UnionSet: isl_union_set_copy, isl_union_set_free;
    Val: isl_val_copy, isl_val_free;
}

pub const ON_ERROR_CONTINUE: c_int = 1;

pub const DIM_CONSTANT: c_uint = 0;
pub const DIM_PARAMETER: c_uint = 1;
pub const DIM_IN: c_uint = 2;
pub const DIM_SET: c_uint = 3;
pub const DIM_DIVISION: c_uint = 4;
/// Of the matrices of constraints.
pub const COLUMN_ORDER: [c_uint; 4] = [DIM_CONSTANT, DIM_PARAMETER, DIM_SET, DIM_DIVISION];

pub const NODE_FOR: c_int = 1;
pub const NODE_IF: c_int = 2;
pub const NODE_BLOCK: c_int = 3;
pub const NODE_USER: c_int = 5;

pub const EXPR_OPERATION: c_int = 0;
pub const EXPR_IDENTIFIER: c_int = 1;
pub const EXPR_INTEGER: c_int = 2;

#[link(name = "isl")]
unsafe extern "C" {
    pub fn isl_ctx_alloc() -> *mut Ctx;
    pub fn isl_ctx_free(context: *mut Ctx);
    pub fn isl_ctx_set_max_operations(context: *mut Ctx, limit: c_ulong);
    pub fn isl_ctx_get_max_operations(context: *mut Ctx) -> c_ulong;
    pub fn isl_ctx_reset_operations(context: *mut Ctx);
    pub fn isl_ctx_abort(context: *mut Ctx);
    pub fn isl_ctx_resume(context: *mut Ctx);
    pub fn isl_ctx_reset_error(context: *mut Ctx);

    pub fn isl_options_set_on_error(context: *mut Ctx, action: c_int) -> c_int;
    pub fn isl_options_set_schedule_maximize_band_depth(context: *mut Ctx, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_whole_component(context: *mut Ctx, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_max_coefficient(context: *mut Ctx, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_max_constant_term(context: *mut Ctx, value: c_int) -> c_int;

    pub fn isl_id_alloc(context: *mut Ctx, name: *const c_char, user: *mut c_void) -> *mut Id;
    pub fn isl_id_get_user(id: *mut Id) -> *mut c_void;
    pub fn isl_id_list_alloc(context: *mut Ctx, capacity: c_int) -> *mut IdList;
    pub fn isl_id_list_add(list: *mut IdList, id: *mut Id) -> *mut IdList;

    pub fn isl_val_int_from_si(context: *mut Ctx, value: c_long) -> *mut Val;
    pub fn isl_val_cmp_si(value: *mut Val, other: c_long) -> c_int;
    pub fn isl_val_get_num_si(value: *mut Val) -> c_long;
    pub fn isl_val_int_from_chunks(
        context: *mut Ctx,
        count: usize,
        size: usize,
        chunks: *const c_void,
    ) -> *mut Val;
    pub fn isl_val_neg(value: *mut Val) -> *mut Val;
    pub fn isl_val_is_int(value: *mut Val) -> c_int;

    pub fn isl_mat_alloc(context: *mut Ctx, rows: c_uint, columns: c_uint) -> *mut Mat;
    pub fn isl_mat_set_element_si(matrix: *mut Mat, row: c_int, column: c_int, value: c_int) -> *mut Mat;
    pub fn isl_mat_set_element_val(matrix: *mut Mat, row: c_int, column: c_int, value: *mut Val) -> *mut Mat;
    pub fn isl_mat_rows(matrix: *mut Mat) -> c_int;
    pub fn isl_mat_cols(matrix: *mut Mat) -> c_int;
    pub fn isl_mat_get_element_val(matrix: *mut Mat, row: c_int, column: c_int) -> *mut Val;

    pub fn isl_space_set_alloc(context: *mut Ctx, parameters: c_uint, dimensions: c_uint) -> *mut Space;
    pub fn isl_space_set_dim_id(space: *mut Space, kind: c_uint, at: c_uint, id: *mut Id) -> *mut Space;
    pub fn isl_space_set_tuple_id(space: *mut Space, kind: c_uint, id: *mut Id) -> *mut Space;
    pub fn isl_space_map_from_domain_and_range(domain: *mut Space, range: *mut Space) -> *mut Space;
    pub fn isl_space_wrap(space: *mut Space) -> *mut Space;
    pub fn isl_local_space_from_space(space: *mut Space) -> *mut LocalSpace;

    pub fn isl_aff_zero_on_domain(space: *mut LocalSpace) -> *mut Aff;
    pub fn isl_aff_set_constant_val(aff: *mut Aff, value: *mut Val) -> *mut Aff;
    pub fn isl_aff_set_coefficient_val(aff: *mut Aff, kind: c_uint, at: c_int, value: *mut Val) -> *mut Aff;
    pub fn isl_aff_get_constant_val(aff: *mut Aff) -> *mut Val;
    pub fn isl_aff_get_coefficient_val(aff: *mut Aff, kind: c_uint, at: c_int) -> *mut Val;
    pub fn isl_aff_involves_locals(aff: *mut Aff) -> c_int;
    pub fn isl_aff_add(aff: *mut Aff, other: *mut Aff) -> *mut Aff;
    pub fn isl_aff_scale_val(aff: *mut Aff, factor: *mut Val) -> *mut Aff;
    pub fn isl_aff_scale_down_val(aff: *mut Aff, divisor: *mut Val) -> *mut Aff;
    pub fn isl_aff_floor(aff: *mut Aff) -> *mut Aff;
    pub fn isl_pw_aff_from_aff(aff: *mut Aff) -> *mut PwAff;
    pub fn isl_pw_aff_zero_set(aff: *mut PwAff) -> *mut Set;
    pub fn isl_pw_aff_nonneg_set(aff: *mut PwAff) -> *mut Set;
    pub fn isl_multi_aff_size(function: *mut MultiAff) -> c_int;
    pub fn isl_multi_aff_get_at(function: *mut MultiAff, at: c_int) -> *mut Aff;
    pub fn isl_pw_multi_aff_from_map(map: *mut Map) -> *mut PwMultiAff;
    pub fn isl_pw_multi_aff_isa_multi_aff(function: *mut PwMultiAff) -> c_int;
    pub fn isl_pw_multi_aff_as_multi_aff(function: *mut PwMultiAff) -> *mut MultiAff;

    pub fn isl_basic_set_from_constraint_matrices(
        space: *mut Space,
        equalities: *mut Mat,
        inequalities: *mut Mat,
        a: c_uint,
        b: c_uint,
        c: c_uint,
        d: c_uint,
    ) -> *mut BasicSet;
    pub fn isl_basic_set_list_size(list: *mut BasicSetList) -> c_int;
    pub fn isl_basic_set_list_get_at(list: *mut BasicSetList, at: c_int) -> *mut BasicSet;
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

    pub fn isl_set_from_basic_set(set: *mut BasicSet) -> *mut Set;
    pub fn isl_set_empty(space: *mut Space) -> *mut Set;
    pub fn isl_set_union(set: *mut Set, other: *mut Set) -> *mut Set;
    pub fn isl_set_is_empty(set: *mut Set) -> c_int;
    pub fn isl_set_intersect(set: *mut Set, other: *mut Set) -> *mut Set;
    pub fn isl_set_subtract(set: *mut Set, other: *mut Set) -> *mut Set;
    pub fn isl_set_gist(set: *mut Set, context: *mut Set) -> *mut Set;
    pub fn isl_set_coalesce(set: *mut Set) -> *mut Set;
    pub fn isl_set_params(set: *mut Set) -> *mut Set;
    pub fn isl_set_remove_divs(set: *mut Set) -> *mut Set;
    pub fn isl_set_get_basic_set_list(set: *mut Set) -> *mut BasicSetList;
    pub fn isl_set_universe(space: *mut Space) -> *mut Set;
    pub fn isl_set_project_out(set: *mut Set, kind: c_uint, first: c_uint, count: c_uint) -> *mut Set;
    pub fn isl_set_unwrap(set: *mut Set) -> *mut Map;

    pub fn isl_map_get_tuple_id(map: *mut Map, kind: c_uint) -> *mut Id;
    pub fn isl_map_list_size(list: *mut MapList) -> c_int;
    pub fn isl_map_list_get_at(list: *mut MapList, at: c_int) -> *mut Map;

    pub fn isl_union_map_coalesce(map: *mut UnionMap) -> *mut UnionMap;
    pub fn isl_union_set_empty(space: *mut Space) -> *mut UnionSet;
    pub fn isl_union_set_add_set(union: *mut UnionSet, set: *mut Set) -> *mut UnionSet;
    pub fn isl_union_map_empty(space: *mut Space) -> *mut UnionMap;
    pub fn isl_union_map_add_map(union: *mut UnionMap, map: *mut Map) -> *mut UnionMap;
    pub fn isl_union_map_get_map_list(union: *mut UnionMap) -> *mut MapList;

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

    pub fn isl_ast_build_alloc(context: *mut Ctx) -> *mut AstBuild;
    pub fn isl_ast_build_node_from_schedule_map(build: *mut AstBuild, map: *mut UnionMap) -> *mut AstNode;
    pub fn isl_ast_node_get_type(node: *mut AstNode) -> c_int;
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
    pub fn isl_ast_expr_get_type(expr: *mut AstExpr) -> c_int;
    pub fn isl_ast_expr_get_id(expr: *mut AstExpr) -> *mut Id;
    pub fn isl_ast_expr_get_val(expr: *mut AstExpr) -> *mut Val;
    pub fn isl_ast_expr_get_op_type(expr: *mut AstExpr) -> c_int;
    pub fn isl_ast_expr_get_op_n_arg(expr: *mut AstExpr) -> c_int;
    pub fn isl_ast_expr_get_op_arg(expr: *mut AstExpr, at: c_int) -> *mut AstExpr;
    pub fn isl_ast_build_set_iterators(build: *mut AstBuild, counters: *mut IdList) -> *mut AstBuild;
}
