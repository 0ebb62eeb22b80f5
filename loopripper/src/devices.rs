//! The OpenCL devices of this machine.

use crate::{Target, runtime};
use anyhow::{Result, bail};
use ctree::Place;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::program::Program;

const NO_LIBRARY: i32 = -2000;
pub const ADVICE: &str =
    "Install your device's OpenCL driver, or for the CPU the packages ocl-icd-libopencl1 and pocl-opencl-icd";

/// In the order in which the runtime numbers them.
pub fn all() -> Result<Vec<Device>, &'static str> {
    let platforms = match opencl3::platform::get_platforms() {
        Err(error) if error.0 == NO_LIBRARY => return Err("there is no OpenCL library"),
        other => other.unwrap_or_default(),
    };
    let ids = platforms.iter().flat_map(|it| it.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    Some(Vec::from_iter(ids.map(Device::new))).filter(|it| !it.is_empty()).ok_or("there is no OpenCL device")
}

fn has_doubles(device: &Device) -> bool {
    device.double_fp_config().is_ok_and(|it| it != 0)
}

pub fn listing() -> Result<String> {
    let describe = |(number, device): (usize, &Device)| {
        let kind = match device.dev_type().unwrap_or(0) {
            kind if kind & CL_DEVICE_TYPE_GPU != 0 => "GPU",
            kind if kind & CL_DEVICE_TYPE_CPU != 0 => "CPU",
            _ => "accelerator",
        };
        let [memory, buffer] =
            [device.global_mem_size(), device.max_mem_alloc_size()].map(|it| it.unwrap_or(0) >> 20);
        format!(
            "{number}: {}\n   {kind}, {} compute units, {}\n   {memory} MiB, at most {buffer} MiB in one buffer, {}\n   {}\n",
            device.name().unwrap_or_default(),
            device.max_compute_units().unwrap_or(0),
            if has_doubles(device) { "double precision" } else { "no double precision" },
            if device.host_unified_memory().unwrap_or(false) { "shared with the host" } else { "its own" },
            device.version().unwrap_or_default(),
        )
    };
    match all() {
        Ok(devices) => Ok(devices.iter().enumerate().map(describe).collect()),
        Err(why) => bail!("{why}. {ADVICE}"),
    }
}

/// Builds each kernel once, so that an error shows now. Returns a note if there is no device to try.
pub(crate) fn try_build(kernels: &[(Place, String)]) -> Result<Option<String>> {
    let device = all()
        .and_then(|all| all.into_iter().find(has_doubles).ok_or("no OpenCL device has double precision"));
    let context = match device
        .and_then(|it| Context::from_device(&it).map_err(|_| "the OpenCL device cannot be opened"))
    {
        Ok(context) => context,
        Err(why) => {
            return Ok(Some(format!("loopripper: note: {why} here, so the kernels have not been built")));
        }
    };
    for (place, source) in kernels {
        if let Err(log) = Program::create_and_build_from_source(
            &context,
            &(runtime::prelude(Target::Opencl) + source),
            "-w",
        ) {
            bail!(
                "{place}: OpenCL cannot build this loop's kernel, which `loopripper --kernels` shows:\n{log}"
            );
        }
    }
    Ok(None)
}
