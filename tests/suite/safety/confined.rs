//! Running a test in a process of its own, for what holds for a whole process.

use std::process::Command;
use std::{env, thread};

use tokio::runtime::Builder;

const IS_CONFINED: &str = "CHATALOG_TEST_CONFINED";

/// Starts the calling test again after a shell command, such as `ulimit` or `umask`, and runs `body`
/// only there. Whatever that starts inherits the setting.
pub(super) fn confined(setup: &str, body: impl Future<Output = ()>) {
    if env::var_os(IS_CONFINED).is_some() {
        let runtime = Builder::new_current_thread().enable_all().build();
        return runtime.unwrap().block_on(body);
    }
    let output = Command::new("/bin/sh")
        .args(["-c", &format!(r#"{setup} && exec "$@""#), "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--nocapture", "--exact", thread::current().name().unwrap()])
        .env_clear()
        .env("TMPDIR", env::temp_dir())
        .env(IS_CONFINED, "1")
        .output()
        .unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(out.contains(" 1 passed"), "{}\n{out}{err}", output.status);
}
