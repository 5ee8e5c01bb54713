//! Tying a program's sockets to the loopback interface.
//!
//! machine-config-server listens on every address, has no flag to change that, and asks for no token. A pod
//! may not make a network namespace. But seccomp lets us answer the program's `socket` calls with sockets of
//! our own, which are bound to `lo` already.

#![allow(
    unsafe_code,
    reason = "rustix has no seccomp, and libseccomp would be a C library in the image"
)]

use std::io;
use std::mem::{offset_of, zeroed};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, seccomp_notif,
    seccomp_notif_addfd, seccomp_notif_resp, sock_filter, sock_fprog,
};
use rustix::event::{PollFd, PollFlags, poll};
use socket2::Socket;

/// The calls that the kernel holds for us.
pub struct Interception(OwnedFd);

impl Interception {
    /// For the calling thread and what it starts. That must have `no_new_privs` set.
    pub fn begin() -> io::Result<Self> {
        let step = |code: u32, k, jt, jf| sock_filter {
            code: code as u16,
            jt,
            jf,
            k,
        };
        let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
        let skip = |value, if_equal, otherwise| {
            step(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, otherwise)
        };
        let low_half = if cfg!(target_endian = "big") { 4 } else { 0 };
        let mut steps = [
            load(offset_of!(seccomp_data, nr)),
            skip(libc::SYS_socket as u32, 0, 4),
            load(offset_of!(seccomp_data, args) + low_half),
            skip(libc::AF_INET as u32, 1, 0),
            skip(libc::AF_INET6 as u32, 0, 1),
            step(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
            step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
        ];
        let filter = sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        let (mode, flags) = (
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
        );
        // SAFETY: `filter` and its steps outlive the call, which copies them.
        match unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the call has just opened it, and nothing else owns it.
            listener => Ok(Self(unsafe { OwnedFd::from_raw_fd(listener as i32) })),
        }
    }

    /// Answers on a thread of its own, until the program has ended.
    pub fn serve(self) {
        std::thread::spawn(move || {
            loop {
                let mut listener = [PollFd::new(&self.0, PollFlags::IN)];
                match poll(&mut listener, None) {
                    Err(rustix::io::Errno::INTR) => {}
                    // A failure means that a signal has ended the call, which the program then repeats.
                    Ok(_) if listener[0].revents().contains(PollFlags::IN) => {
                        drop(self.answer_one())
                    }
                    _ => return,
                }
            }
        });
    }

    fn answer_one(&self) -> io::Result<()> {
        // SAFETY: it holds only integers, and the kernel wants them zero.
        let mut call: seccomp_notif = unsafe { zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)?;
        let (val, error) = match self.hand_over_socket(&call) {
            Ok(descriptor) => (descriptor.into(), 0),
            Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EPERM)),
        };
        let mut answer = seccomp_notif_resp {
            id: call.id,
            val,
            error,
            flags: 0,
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer)
            .map(drop)
    }

    /// Returns its number in the program.
    fn hand_over_socket(&self, call: &seccomp_notif) -> io::Result<i32> {
        let [domain, kind, protocol, ..] = call.data.args.map(|argument| argument as i32);
        let socket = Socket::new(domain.into(), kind.into(), Some(protocol.into()))?;
        socket.bind_device(Some(b"lo"))?;
        let mut addition = seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: socket.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (kind & libc::SOCK_CLOEXEC) as u32,
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition)
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<i32> {
        assert_eq!(
            (request as usize >> 16) & 0x1fff,
            size_of::<T>(),
            "a request encodes its argument's size"
        );
        // SAFETY: the kernel touches as many bytes as the request says, and all of these types hold only integers.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) } {
            ..0 => Err(io::Error::last_os_error()),
            result => Ok(result),
        }
    }
}
