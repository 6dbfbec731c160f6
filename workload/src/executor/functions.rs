//! Functions in the shared libraries of a user.
#![expect(unsafe_code, reason = "calling C with wrong arguments is the purpose")]

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsString, c_void};
use std::mem;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::Progress;

/// In the System V ABI, this fits any function of up to six integers and pointers.
type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> i64;

/// The functions that programs may call, by name.
pub(crate) struct Functions(HashMap<String, Function>);

impl Functions {
    /// Loads the libraries. Names are looked up as the linker would, so that a preloaded wrapper wins.
    pub(crate) fn load(libraries: &[(OsString, Vec<String>, String)]) -> Result<Self, String> {
        let mut functions = HashMap::new();
        for (path, names, origin) in libraries {
            let c_path = CString::new(path.as_bytes()).map_err(|_| format!("{origin}{path:?} is no path"))?;
            // SAFETY: the user asks for this code to run. `dlerror` has a message after a failure.
            let library = unsafe {
                let library = libc::dlopen(c_path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
                if library.is_null() {
                    let cause = CStr::from_ptr(libc::dlerror()).to_string_lossy();
                    return Err(format!("{origin}cannot load the library {path:?}: {cause}; check its path"));
                }
                library
            };
            for name in names {
                let lacking =
                    || format!("{origin}the library {path:?} exports no function `{name}`; check the name");
                let function = find(library, name).and(find(libc::RTLD_DEFAULT, name)).ok_or_else(lacking)?;
                functions.insert(name.clone(), function);
            }
        }
        Ok(Self(functions))
    }

    /// A function has failed if it sets `errno` and returns -1 or a null pointer.
    pub(super) fn call(&self, name: &str, [a, b, c, d, e, f]: [u64; 6]) -> Progress {
        let Some(function) = self.0.get(name) else { return Progress::Refused };
        // SAFETY: none. This is the process of a case, and a crash is one of the results.
        let (value, errno) = unsafe {
            *libc::__errno_location() = 0;
            (function(a, b, c, d, e, f), *libc::__errno_location())
        };
        // An `int` leaves the upper half of the register undefined.
        if errno > 0 && (value == 0 || value as i32 == -1) {
            Progress::Failed(errno as u32)
        } else {
            Progress::Returned(value)
        }
    }
}

fn find(library: *mut c_void, name: &str) -> Option<Function> {
    let name = CString::new(name).ok()?;
    // SAFETY: the handle is open, and a null address is `None`.
    unsafe { mem::transmute::<*mut c_void, Option<Function>>(libc::dlsym(library, name.as_ptr())) }
}
