//! The part of isl's C interface that is used.

use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong};

macro_rules! opaque {
    ($($name:ident),*) => { $(#[repr(C)] pub struct $name { private: [u8; 0] })* };
}

opaque!(Ctx, Set, BasicSet, BasicSetList, Mat, Val);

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
    pub fn isl_ctx_reset_error(context: *mut Ctx);
    pub fn isl_options_set_on_error(context: *mut Ctx, action: c_int) -> c_int;

    pub fn isl_set_read_from_str(context: *mut Ctx, text: *const c_char) -> *mut Set;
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

    pub fn isl_mat_rows(matrix: *mut Mat) -> c_int;
    pub fn isl_mat_cols(matrix: *mut Mat) -> c_int;
    pub fn isl_mat_get_element_val(matrix: *mut Mat, row: c_int, column: c_int) -> *mut Val;
    pub fn isl_mat_free(matrix: *mut Mat) -> *mut Mat;

    pub fn isl_val_cmp_si(value: *mut Val, other: c_long) -> c_int;
    pub fn isl_val_get_num_si(value: *mut Val) -> c_long;
    pub fn isl_val_free(value: *mut Val) -> *mut Val;
}
