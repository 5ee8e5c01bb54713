//! The program of the demo image: something to run, since no image can be pulled from outside.

const PORT: u16 = 8080;

pub fn run() -> anyhow::Result<()> {
    crate::web::serve(&format!(":{PORT}"), |_| {
        Some(
            format!(
                "Hello from {}\n",
                rustix::system::uname().nodename().to_string_lossy()
            )
            .into_bytes(),
        )
    })
}
