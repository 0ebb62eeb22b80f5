//! The user's types as a device knows them, with the same layout.

use crate::Refusal;
use crate::lower::is_device_function;
use ctree::{Length, RecordId, Type, TypeId, Types, print};

/// Words of OpenCL C and of C++ that C leaves to the user.
const RESERVED: &str = "kernel global local constant private generic half bool uchar ushort uint ulong pipe read_only write_only \
    read_write true false new delete class this template typename namespace using public protected virtual friend operator try \
    catch throw and or not xor export explicit mutable barrier threadIdx blockIdx blockDim gridDim warpSize size_t ptrdiff_t \
    float2 float3 float4 double2 double3 double4 int2 int3 int4 vec_step sampler_t event_t quad uniform";
/// A device's compiler has hundreds of macros and functions that start so.
const RESERVED_STARTS: &str = "get_ cl_ lr_ as_ convert_ vload vstore atomic_ image M_ CL_ CLK_ LR_ FLT_ DBL_ HALF_ FP_ HUGE_ POCL_ LLVM_ CLANG_";
const RESERVED_ENDS: &str = "_MAX _MIN _BIT MAXFLOAT INFINITY NAN NULL";

pub fn safe_name(name: &str) -> String {
    let is_reserved = RESERVED.split_whitespace().any(|it| it == name)
        || is_device_function(name)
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
}

impl DeviceTypes {
    /// With `is_global`, a pointer points into the device's memory.
    pub fn map(&mut self, types: &mut Types, ty: TypeId, is_global: bool) -> Result<TypeId, Refusal> {
        let Type::Pointer { target, bytes } = *types.resolve(ty) else { return self.value(types, ty, "") };
        let target = self.value(types, target, if is_global { "LR_GLOBAL " } else { "" })?;
        Ok(types.intern(Type::Pointer { target, bytes }))
    }

    fn value(&mut self, types: &mut Types, ty: TypeId, space: &str) -> Result<TypeId, Refusal> {
        let refusal = format!("a device has no type `{}`", print::declaration(types, ty, ""));
        if types.qualifiers(ty).volatile || types.qualifiers(ty).atomic {
            return Err(refusal);
        }
        let plain = types.resolve(ty).clone();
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
        if let Some((_, name, _)) = self.records.iter().find(|it| it.0 == id) {
            return Ok(format!("struct {name}"));
        }
        let (record, mut fields, mut end) = (types.records[id].clone(), Vec::new(), 0);
        let stem = record
            .tag
            .clone()
            .or(record.alias.clone())
            .filter(|it| !it.contains('('))
            .unwrap_or("record".to_owned());
        let refusal = || {
            format!(
                "a device cannot lay out `{stem}`, which is a union, or has bit-fields, unnamed members or attributes"
            )
        };
        for field in &record.fields {
            let offset = u64::next_multiple_of(end, alignment(types, field.ty));
            (!record.is_union
                && field.bit_width.is_none()
                && !field.name.is_empty()
                && field.bit_offset == 8 * offset)
                .then_some(())
                .ok_or_else(refusal)?;
            end = offset + types.size_of(field.ty).ok_or_else(refusal)?;
            // A member that a device cannot use, such as a pointer, only keeps its room.
            let (name, bytes) = (safe_name(&field.name), end - offset);
            let own = self.value(types, field.ty, "").map(|it| print::declaration(types, it, &name));
            fields.push(own.or_else(|why| {
                (alignment(types, field.ty) == 8).then(|| format!("long {name}[{}]", bytes / 8)).ok_or(why)
            })?);
        }
        let whole = types.intern(Type::Record(id));
        (Some(end.next_multiple_of(alignment(types, whole))) == record.bytes && end > 0)
            .then_some(())
            .ok_or_else(refusal)?;
        let name = format!("{}_{stem}{}", self.prefix, self.records.len() + 1);
        self.records.push((id, name.clone(), fields));
        Ok(format!("struct {name}"))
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
