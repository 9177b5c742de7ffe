//! Real servers to look into: how to get each, start it, and write its core.

use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::shell::Shell;

pub struct Target {
    pub name: &'static str,
    /// Shell lines that fill `root`, starting in an empty folder.
    recipe: &'static str,
    /// The program, under `root`.
    program: &'static str,
    /// Shell lines that end by becoming the server. It has a network of its own, with only loopback.
    start: &'static str,
    seconds_to_settle: u64,
}

/// Fetches packages into `root`, with the C library's debug files.
const UNPACK: &str = r#"unpack() {
    apt-get download -q libc6-dbg="$(dpkg-query -Wf '${Version}' libc6:amd64)" "$@" >&2
    for deb in *.deb; do dpkg -x "$deb" root; rm "$deb"; done
}"#;

pub const TARGETS: &[Target] = &[
    Target {
        name: "ceph-osd",
        recipe: "unpack ceph-osd ceph-osd-dbg libfuse2 libpmem1 libleveldb1d libsnappy1v5 libfmt9 \
                 libaio1 libboost-thread1.74.0 libibverbs1 librdmacm1 libndctl6 libdaxctl1 libkmod2 \
                 libnl-3-200 libnl-route-3-200 libgoogle-perftools4 libtcmalloc-minimal4 libunwind8",
        program: "usr/bin/ceph-osd",
        start: r#"export LD_LIBRARY_PATH="$PWD/root/usr/lib/x86_64-linux-gnu:$PWD/root/lib/x86_64-linux-gnu"
            rm -rf osd osd.log; mkdir osd
            set -- "$PROGRAM" -i 0 -c /dev/null --no-mon-config --osd-data osd --run-dir . \
                --fsid 11111111-2222-3333-4444-555555555555 --mon-host 127.0.0.1:6789 \
                --public-addr 127.0.0.1 --cluster-addr 127.0.0.1 --log-file osd.log \
                --osd-class-dir osd --auth-cluster-required none --auth-service-required none \
                --auth-client-required none --osd-erasure-code-plugins '' \
                --bluestore-block-size 1073741824
            "$@" --mkfs; exec "$@" -f"#,
        seconds_to_settle: 15,
    },
    Target {
        name: "jvm",
        recipe: r#"unpack openjdk-17-jre-headless openjdk-17-dbg
            find root/usr/lib/jvm -lname '/etc/*' | while read -r link; do
                ln -sf "$PWD/root$(readlink "$link")" "$link"
            done"#,
        program: "usr/lib/jvm/java-17-openjdk-amd64/bin/java",
        start: r#"echo 'class Server { public static void main(String[] words) throws Exception {
                for (int i = 0; i < 20; i++) new Thread(java.util.concurrent.locks.LockSupport::park).start();
                new java.net.ServerSocket(8080).accept();
            }}' >Server.java
            exec "$PROGRAM" -Xmx64m -XX:+UseG1GC Server.java"#,
        seconds_to_settle: 8,
    },
    Target {
        name: "miniserve",
        recipe: "unpack; cargo install -q --debug --locked --no-default-features --root root \
                 miniserve@0.35.0",
        program: "bin/miniserve",
        start: r#"mkdir -p empty; exec "$PROGRAM" -i 127.0.0.1 empty"#,
        seconds_to_settle: 2,
    },
];

/// Makes `compressed` and `shrunk`: folders with the debug files of all that the process has mapped.
const GATHER: &str = r#"rm -rf compressed shrinking
    for file in $(awk '$2 ~ /x/ && $6 ~ /^\// { print $6 }' "/proc/$PID/maps" | sort -u); do
        name=.build-id/$(readelf -n "$file" | sed -En 's|.*Build ID: (..)|\1/|p').debug
        if [ -f "root/usr/lib/debug/$name" ]; then
            install -Dm644 "root/usr/lib/debug/$name" "compressed/$name"
        fi
    done
    rm -rf root/usr/lib/debug
    cp -a compressed shrinking; dwindle shrink -q --no-verify shrinking; mv shrinking shrunk"#;

/// Moves the debug info out of a program that holds its own, as a packager would.
const SPLIT: &str = r#"if readelf -SW "$PROGRAM" | grep -q debug_info; then
        file=root/usr/lib/debug/.build-id/$(readelf -n "$PROGRAM" | sed -En 's|.*Build ID: (..)|\1/|p').debug
        mkdir -p "${file%/*}"
        objcopy --only-keep-debug --compress-debug-sections "$PROGRAM" "$file"; strip "$PROGRAM"
    fi"#;

/// A server, which ends when this is dropped.
pub struct Running {
    /// In the target's folder, with `$PROGRAM` and `$PID` set.
    pub shell: Shell,
    child: Child,
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Running {
    pub fn start(shell: &Shell, line: &str, seconds_to_settle: u64) -> Result<Self> {
        let mut command = shell.direct("unshare");
        command.args(["--net", "sh", "-ec", &format!("ip link set lo up; {line}")]);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let mut running = Self { shell: shell.with("PID", child.id().to_string()), child };
        sleep(Duration::from_secs(seconds_to_settle));
        ensure!(running.child.try_wait()?.is_none(), "this ended at once:\n{line}");
        Ok(running)
    }

    pub fn wait(&mut self) -> Result<()> {
        Ok(self.child.wait().map(drop)?)
    }
}

impl Target {
    /// Starts the server, and makes those of its files that are not there yet.
    pub fn start(&self, shell: &Shell) -> Result<Running> {
        let shell = shell.inside(&format!("bt/{}", self.name))?;
        let shell = shell.with("PROGRAM", shell.path("root").join(self.program));
        if !shell.path("root").join(self.program).exists() {
            shell.run(&format!("{UNPACK}; {}", self.recipe))?;
        }
        shell.run(SPLIT)?;
        let running = Running::start(&shell, self.start, self.seconds_to_settle)?;
        if !shell.path("core").exists() {
            running.shell.run(r#"gdb -nx -batch -readnever -p "$PID" -ex 'gcore core' 2>&1"#)?;
        }
        if !shell.path("shrunk").exists() {
            running.shell.run(GATHER)?;
        }
        Ok(running)
    }
}
