//! The user's types as a device knows them, with the same layout.

use crate::code::{FIXED_NAMES, TEMPLATES};
use crate::lower::is_device_function;
use crate::unsupported;
use ctree::{Fill, Length, RecordId, Refusal, Type, TypeId, Types, print};

/// Words of OpenCL C and of C++ that C leaves to the user.
const RESERVED: &str = "kernel global local constant private generic half bool uchar ushort uint ulong pipe read_only write_only \
    read_write true false new delete class this template typename namespace using public protected virtual friend operator try \
    catch throw and or not xor export explicit mutable barrier threadIdx blockIdx blockDim gridDim warpSize size_t ptrdiff_t \
    float2 float3 float4 double2 double3 double4 int2 int3 int4 vec_step sampler_t event_t quad uniform \
    alignas alignof and_eq bitand bitor char8_t char16_t char32_t co_await co_return co_yield compl concept const_cast consteval \
    constexpr constinit decltype dynamic_cast noexcept not_eq nullptr or_eq reinterpret_cast requires static_assert static_cast \
    thread_local typeid wchar_t xor_eq asm typeof";
/// A device's compiler has hundreds of macros and functions that start so.
const RESERVED_STARTS: &str = "__ get_ cl_ as_ convert_ vload vstore atomic_ image M_ CL_ CLK_ FLT_ DBL_ HALF_ FP_ HUGE_ POCL_ LLVM_ CLANG_";
const RESERVED_ENDS: &str = "_MAX _MIN _BIT MAXFLOAT INFINITY NAN NULL";

/// What a name of the user's is in a kernel.
pub fn safe_name(name: &str) -> String {
    let is_reserved = RESERVED.split_whitespace().any(|it| it == name)
        || is_device_function(name)
        || FIXED_NAMES.covers(name)
        || RESERVED_STARTS.split(' ').any(|it| name.starts_with(it))
        || RESERVED_ENDS.split(' ').any(|it| name.ends_with(it));
    if is_reserved { format!("bfca_{name}") } else { name.to_owned() }
}

#[derive(Default)]
pub struct DeviceTypes {
    /// The kernel's name, with which those of its records start.
    pub prefix: String,
    /// Each with its name and its fields' declarations, after those that it holds.
    pub records: Vec<(RecordId, String, Vec<String>)>,
    pub has_doubles: bool,
    pub has_plain_chars: bool,
}

impl DeviceTypes {
    /// With `is_global`, a pointer points into the device's memory.
    pub fn map(&mut self, types: &mut Types, ty: TypeId, is_global: bool) -> Result<TypeId, Refusal> {
        let Type::Pointer { target, bytes } = *types.resolve(ty) else { return self.value(types, ty, "") };
        let target = self.value(types, target, if is_global { "LR_GLOBAL " } else { "" })?;
        Ok(types.intern(Type::Pointer { target, bytes }))
    }

    fn value(&mut self, types: &mut Types, ty: TypeId, space: &str) -> Result<TypeId, Refusal> {
        let refusal = unsupported(format!("a device has no type `{}`", print::declaration(types, ty, "")));
        if types.qualifiers(ty).volatile || types.qualifiers(ty).atomic {
            return Err(refusal);
        }
        let plain = types.resolve(ty).clone();
        self.has_plain_chars |= matches!(&plain, Type::Integer { name, .. } if name == "char");
        let name = match plain {
            Type::Array { element, length: length @ Length::Fixed(_) } => {
                let element = self.value(types, element, space)?;
                return Ok(types.intern(Type::Array { element, length }));
            }
            Type::Void => "void".to_owned(),
            Type::Integer { bytes: bytes @ (1 | 2 | 4 | 8), signed, .. } => {
                let name = [
                    ["unsigned char", "unsigned short", "unsigned int", "unsigned long"],
                    ["signed char", "short", "int", "long"],
                ];
                let name = name[usize::from(signed)][bytes.ilog2() as usize].to_owned();
                if space.is_empty() {
                    return Ok(types.intern(Type::Integer { name, bytes, signed }));
                }
                name
            }
            Type::Bool => "LR_BOOL".to_owned(),
            Type::Float { bytes: 4, .. } => "float".to_owned(),
            Type::Float { bytes: 8, .. } => {
                self.has_doubles = true;
                "double".to_owned()
            }
            Type::Record(id) => self.record(types, id)?,
            _ => return Err(refusal),
        };
        let target = types.intern(plain);
        Ok(types.intern(Type::Typedef { name: [space, &name].concat(), target }))
    }

    fn record(&mut self, types: &mut Types, id: RecordId) -> Result<String, Refusal> {
        let spelled = |name: &String| TEMPLATES.text("struct", &[("name", name.into())]);
        if let Some((_, name, _)) = self.records.iter().find(|it| it.0 == id) {
            return Ok(spelled(name));
        }
        let record = types.records[id].clone();
        let stem = record
            .tag
            .as_deref()
            .or(record.alias.as_deref())
            .filter(|it| !it.contains('('))
            .unwrap_or("record");
        let refusal = || {
            unsupported(format!(
                "a device cannot lay out `{stem}`, which is a union, or has bit-fields, unnamed members or attributes"
            ))
        };
        let mut fields = Vec::new();
        let mut end = 0;
        for field in &record.fields {
            let offset = u64::next_multiple_of(end, alignment(types, field.ty));
            if record.is_union
                || field.bit_width.is_some()
                || field.name.is_empty()
                || field.bit_offset != 8 * offset
            {
                return Err(refusal());
            }
            let bytes = types.size_of(field.ty).ok_or_else(refusal)?;
            end = offset + bytes;
            let name = safe_name(&field.name);
            fields.push(match self.value(types, field.ty, "") {
                Ok(ty) => print::declaration(types, ty, &name),
                Err(_) if alignment(types, field.ty) == 8 => {
                    TEMPLATES.text("padding", &[("name", name.into()), ("count", Fill::number(bytes / 8))])
                }
                Err(refusal) => return Err(refusal),
            });
        }
        let whole = types.intern(Type::Record(id));
        if end == 0 || Some(end.next_multiple_of(alignment(types, whole))) != record.bytes {
            return Err(refusal());
        }
        let name = format!("{}_{stem}{}", self.prefix, self.records.len() + 1);
        self.records.push((id, name.clone(), fields));
        Ok(spelled(&name))
    }
}

fn alignment(types: &Types, ty: TypeId) -> u64 {
    match types.resolve(ty) {
        Type::Array { element, .. } => alignment(types, *element),
        Type::Record(id) => {
            types.records[*id].fields.iter().map(|it| alignment(types, it.ty)).max().unwrap_or(1)
        }
        _ => types.size_of(ty).unwrap_or(1).max(1),
    }
}
