//! Windows: top-level windows, and the console bell.

#![expect(unsafe_code, reason = "Win32 is a C interface")]

use std::io::Write;

use anyhow::{Context, ensure};
use windows_sys::Win32::Foundation::{HWND, LPARAM};
use windows_sys::Win32::System::Console::{AttachConsole, FreeConsole, GetConsoleWindow};
use windows_sys::Win32::System::SystemInformation::GetTickCount;
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{
    GetLastInputInfo, KEYEVENTF_KEYUP, LASTINPUTINFO, VK_MENU, keybd_event,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, GA_ROOTOWNER, GW_OWNER, GetAncestor, GetForegroundWindow, GetWindow,
    GetWindowTextLengthW, GetWindowThreadProcessId, HWND_NOTOPMOST, HWND_TOPMOST, IsIconic,
    IsWindowVisible, SW_RESTORE, SW_SHOWNOACTIVATE, SWP_NOACTIVATE, SWP_NOMOVE, SWP_NOSIZE,
    SetForegroundWindow, SetWindowPos, ShowWindow,
};

use crate::desktop::listing::{Listing, Window};

pub fn list(pid: Option<u32>) -> anyhow::Result<Listing> {
    let mut windows: Vec<Window> = Vec::new();
    // SAFETY: the pointer is to a local that is not otherwise used during the call.
    let is_listed = unsafe { EnumWindows(Some(collect_window), &raw mut windows as LPARAM) != 0 };
    ensure!(is_listed, "Windows would not list its windows");
    let console = pid.and_then(console_window);
    Ok(Listing {
        windows,
        idle_ms: idle_ms(),
        console: console.map(|console| (root_owner(console) as usize).to_string()),
        is_plain_console: console.is_some_and(|console| root_owner(console) == console),
    })
}

fn console_window(pid: u32) -> Option<HWND> {
    if !attach_to_console_of(pid) {
        return None;
    }
    // SAFETY: neither call takes an argument.
    let window = unsafe {
        let window = GetConsoleWindow();
        FreeConsole();
        window
    };
    (!window.is_null()).then_some(window)
}

/// A default terminal is no ancestor of its programs, but it owns the hidden window of their
/// console.
fn root_owner(window: HWND) -> HWND {
    // SAFETY: the call accepts any handle.
    unsafe { GetAncestor(window, GA_ROOTOWNER) }
}

fn attach_to_console_of(pid: u32) -> bool {
    // SAFETY: neither call takes a pointer, and this process has no other use for its own console.
    unsafe {
        FreeConsole();
        AttachConsole(pid) != 0
    }
}

/// The callback of `EnumWindows`.
///
/// # Safety
///
/// `list` must point to a `Vec<Window>` that nothing else uses during the call.
unsafe extern "system" fn collect_window(handle: HWND, list: LPARAM) -> i32 {
    const CONTINUE: i32 = 1;
    if let Some(window) = describe_main_window(handle) {
        // SAFETY: `list` is the vector of the function `list`, which outlives the enumeration.
        let windows = unsafe { &mut *(list as *mut Vec<Window>) };
        windows.push(window);
    }
    CONTINUE
}

/// This is `None` unless the window is visible, has a title and is not owned by another window.
fn describe_main_window(handle: HWND) -> Option<Window> {
    // SAFETY: these calls accept any handle.
    let is_main_window = unsafe {
        IsWindowVisible(handle) != 0
            && GetWindow(handle, GW_OWNER).is_null()
            && GetWindowTextLengthW(handle) > 0
    };
    if !is_main_window {
        return None;
    }
    let mut pid = 0;
    // SAFETY: the call accepts any handle, and the pointer is to a local.
    unsafe { GetWindowThreadProcessId(handle, &raw mut pid) };
    // SAFETY: the call takes no arguments.
    let foreground = unsafe { GetForegroundWindow() };
    Some(Window {
        id: (handle as usize).to_string(),
        pid,
        is_focused: handle == foreground,
    })
}

fn idle_ms() -> Option<u64> {
    let mut input = LASTINPUTINFO {
        cbSize: size_of::<LASTINPUTINFO>() as u32,
        dwTime: 0,
    };
    // SAFETY: the pointer is to a local that is not otherwise used during the call.
    let is_read = unsafe { GetLastInputInfo(&raw mut input) != 0 };
    if !is_read {
        return None;
    }
    // SAFETY: the call takes no arguments.
    let now = unsafe { GetTickCount() };
    Some(u64::from(now.wrapping_sub(input.dwTime)))
}

pub fn raise(handle: usize) -> anyhow::Result<()> {
    let window = handle as HWND;
    // SAFETY: these calls take no memory of ours, and fail cleanly on a stale handle.
    let is_raised = unsafe {
        if IsIconic(window) != 0 {
            ShowWindow(window, SW_RESTORE);
        }
        SetForegroundWindow(window) != 0
    };
    if is_raised || raise_with_alt_pressed(window) {
        return Ok(());
    }
    anyhow::bail!("Windows refused to bring its window to the front")
}

/// Leaves the keyboard alone. Returns false if Windows refuses.
pub fn bring_forward(handle: usize) -> anyhow::Result<bool> {
    let window = handle as HWND;
    let only_its_order = SWP_NOACTIVATE | SWP_NOMOVE | SWP_NOSIZE;
    // SAFETY: these calls take no memory of ours, and fail cleanly on a stale handle.
    unsafe {
        if IsIconic(window) != 0 {
            ShowWindow(window, SW_SHOWNOACTIVATE);
        }
        // Only a topmost window gets above the active one, and it stays there once it is ordinary
        // again.
        let is_forward = SetWindowPos(window, HWND_TOPMOST, 0, 0, 0, 0, only_its_order) != 0;
        SetWindowPos(window, HWND_NOTOPMOST, 0, 0, 0, 0, only_its_order);
        Ok(is_forward)
    }
}

/// A background program may take the foreground only just after a key press.
fn raise_with_alt_pressed(window: HWND) -> bool {
    // SAFETY: these calls take no memory of ours, and fail cleanly on a stale handle.
    unsafe {
        keybd_event(VK_MENU as u8, 0, 0, 0);
        let is_raised = SetForegroundWindow(window) != 0;
        keybd_event(VK_MENU as u8, 0, KEYEVENTF_KEYUP, 0);
        is_raised
    }
}

pub fn ring(pid: u32) -> anyhow::Result<()> {
    ensure!(attach_to_console_of(pid), "the process has no console");
    std::fs::File::options()
        .write(true)
        .open("CONOUT$")
        .and_then(|mut console| console.write_all(b"\x07"))
        .context("cannot write to its console")
}
