//! What must happen if the host unloads the library.

/// Keeps the library loaded once it has threads of its own, whose code `dlclose` or `FreeLibrary`
/// would unmap.
///
/// It pins whichever shared object holds this code: ours, or a plug-in that links the static library.
/// A program's own executable is never unloaded, so there it does not matter if this fails.
pub(crate) fn stay_loaded() {
    #[cfg(all(unix, not(target_feature = "crt-static")))]
    // SAFETY: all zeros is a valid `Dl_info`, and on success it names a file that is already
    // loaded, so `dlopen` runs no code.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const libc::c_void, &raw mut info) != 0 {
            // The handle is never closed.
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
    }
    #[cfg(windows)]
    {
        use std::ffi::c_void;

        const PIN: u32 = 1;
        const FROM_ADDRESS: u32 = 4;
        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn GetModuleHandleExW(flags: u32, name: *const c_void, module: *mut *mut c_void)
            -> i32;
        }
        let (address, mut module) = (stay_loaded as *const c_void, std::ptr::null_mut());
        // SAFETY: with `FROM_ADDRESS` the name is any address in the module, and is not read.
        unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, address, &raw mut module) };
    }
}

/// Has `clean_up` called when the library is unloaded, or else when the process exits.
pub(crate) fn at_unload(clean_up: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(function: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: a C runtime calls a shared library's handlers before it unmaps that library. If this
    // fails, the handler is only never called.
    unsafe { atexit(clean_up) };
}
