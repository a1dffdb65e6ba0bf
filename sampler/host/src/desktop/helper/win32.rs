//! Windows: top-level windows, and the console bell.

#![expect(unsafe_code, reason = "Win32 is a C interface")]

use std::io::Write;

use anyhow::{Context, ensure};
use windows_sys::Win32::Foundation::{HWND, LPARAM};
use windows_sys::Win32::System::Console::{AttachConsole, FreeConsole};
use windows_sys::Win32::System::SystemInformation::GetTickCount;
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{
    GetLastInputInfo, KEYEVENTF_KEYUP, LASTINPUTINFO, VK_MENU, keybd_event,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, GW_OWNER, GetForegroundWindow, GetWindow, GetWindowTextLengthW,
    GetWindowThreadProcessId, IsIconic, IsWindowVisible, SW_RESTORE, SetForegroundWindow,
    ShowWindow,
};

use crate::desktop::windows::{Listing, Window};

pub fn list() -> anyhow::Result<Listing> {
    unsafe extern "system" fn collect(window: HWND, list: LPARAM) -> i32 {
        let mut pid = 0;
        // SAFETY: `list` is the vector below, which outlives the enumeration. The calls accept any handle.
        unsafe {
            if IsWindowVisible(window) != 0
                && GetWindow(window, GW_OWNER).is_null()
                && GetWindowTextLengthW(window) > 0
            {
                GetWindowThreadProcessId(window, &raw mut pid);
                let found = Window {
                    id: (window as usize).to_string(),
                    pid,
                    is_focused: window == GetForegroundWindow(),
                };
                (*(list as *mut Vec<Window>)).push(found);
            }
        }
        1
    }
    let mut windows: Vec<Window> = Vec::new();
    let mut input = LASTINPUTINFO {
        cbSize: size_of::<LASTINPUTINFO>() as u32,
        dwTime: 0,
    };
    // SAFETY: both pointers are to locals that are not otherwise used during the calls.
    let (is_listed, idle_ms) = unsafe {
        let is_listed = EnumWindows(Some(collect), &raw mut windows as LPARAM) != 0;
        (
            is_listed,
            (GetLastInputInfo(&raw mut input) != 0)
                .then(|| GetTickCount().wrapping_sub(input.dwTime).into()),
        )
    };
    ensure!(is_listed, "Windows would not list its windows");
    Ok(Listing { windows, idle_ms })
}

pub fn raise(handle: usize) -> anyhow::Result<()> {
    let window = handle as HWND;
    // SAFETY: these calls take no memory of ours, and fail cleanly on a stale handle.
    let is_raised = unsafe {
        if IsIconic(window) != 0 {
            ShowWindow(window, SW_RESTORE);
        }
        SetForegroundWindow(window) != 0 || {
            // A background program may take the foreground only just after a key press.
            keybd_event(VK_MENU as u8, 0, 0, 0);
            let is_raised = SetForegroundWindow(window) != 0;
            keybd_event(VK_MENU as u8, 0, KEYEVENTF_KEYUP, 0);
            is_raised
        }
    };
    ensure!(
        is_raised,
        "Windows refused to bring its window to the front"
    );
    Ok(())
}

pub fn ring(pid: u32) -> anyhow::Result<()> {
    // SAFETY: neither call takes a pointer, and this process has no other use for its own console.
    let is_attached = unsafe {
        FreeConsole();
        AttachConsole(pid) != 0
    };
    ensure!(is_attached, "the process has no console");
    std::fs::File::options()
        .write(true)
        .open("CONOUT$")
        .and_then(|mut console| console.write_all(b"\x07"))
        .context("cannot write to its console")
}
