//! The build cache, and faults of the machine.

use std::process::Command;

use super::*;

/// A folder whose `kernel.c` returns `STATUS` at once, so that the message shows what was compiled.
struct Project(Folder);

impl Project {
    fn new(prelude: &str) -> Self {
        let folder = Folder::new();
        folder.write("kernel.c", &conv_source(prelude, "return STATUS;"));
        Self(folder)
    }

    /// `text` with `$/` standing for the folder.
    fn expand(&self, text: &str) -> String {
        text.replace("$/", &self.0.path("").display().to_string())
    }

    fn run(&self, file: &str, flags: &[&str], variables: &[(&str, &str)]) -> Outcome {
        let mut command =
            self.0.command(&["eval", file, SMALL, "--listed-only", "--json", "--traces", "traces"]);
        command.args(flags.iter().map(|flag| format!("--flag={}", self.expand(flag))));
        Outcome::of(command.envs(variables.iter().map(|(name, value)| (name, self.expand(value)))))
    }

    /// The status that the candidate returned, and whether its build was reused.
    #[track_caller]
    fn status_of(&self, file: &str, flags: &[&str], variables: &[(&str, &str)]) -> (u32, bool) {
        let row = assert_refused(self.run(file, flags, variables), "failed", &["its entry returned "]);
        let (_, rest) = row["error"]["message"].as_str().unwrap().split_once("its entry returned ").unwrap();
        (rest[..1].parse().unwrap(), row["build_reused"].as_bool().unwrap())
    }

    #[track_caller]
    fn status(&self, flags: &[&str], variables: &[(&str, &str)]) -> (u32, bool) {
        self.status_of("kernel.c", flags, variables)
    }

    fn shell(&self, script: &str) {
        assert!(
            Command::new("sh").args(["-ec", script]).current_dir(self.0.path("")).status().unwrap().success()
        );
    }
}

#[test]
fn a_header_that_changes_or_appears_is_compiled() {
    let project = Project::new(
        "#include <lib/status.h>\n#if __has_include(<extra.h>)\n#undef STATUS\n#define STATUS 4\n#endif",
    );
    let flags = ["-I$/first", "-isystem$/the second"];
    project.0.write("the second/lib/status.h", "#define STATUS 1");
    assert_eq!([project.status(&flags, &[]), project.status(&flags, &[])], [(1, false), (1, true)]);
    project.0.write("the second/lib/status.h", "#define STATUS 2");
    assert_eq!(project.status(&flags, &[]), (2, false));
    project.0.write("first/other.h", "");
    project.status(&flags, &[]);
    project.0.write("first/lib/status.h", "#define STATUS 3");
    assert_eq!(project.status(&flags, &[]), (3, false));
    project.0.write("first/extra.h", "");
    assert_eq!(project.status(&flags, &[]), (4, false));
}

#[test]
fn the_environment_wrappers_and_response_files_count() {
    let project = Project::new("#ifndef STATUS\n#include <status.h>\n#endif");
    for status in [1, 2] {
        project.0.write(&format!("{status}/status.h"), &format!("#define STATUS {status}"));
        assert_eq!(project.status(&[], &[("CPATH", &format!("$/{status}"))]).0, status);
        assert_eq!(project.status(&[], &[("CC", &format!("cc -DSTATUS={status}"))]).0, status);
        project.0.write("flags", &format!("-DSTATUS={status}"));
        assert_eq!(project.status(&["@$/flags"], &[]).0, status);
        project.0.write(
            "wrapper",
            &format!("case \"$*\" in *kernel.c*) set -- -DSTATUS={status} \"$@\";; esac; cc \"$@\""),
        );
        assert_eq!(project.status(&[], &[("CC", "sh $/wrapper")]).0, status);
    }
    assert_eq!(project.status(&["@$/flags"], &[]), (2, true));
}

#[test]
fn a_library_that_changes_or_appears_is_linked() {
    let project = Project::new("int status(void);\n#define STATUS status()");
    let archive = |folder: &str, status: u32, options: &str| {
        project.shell(&format!(
            "mkdir -p {folder}; cd {folder}; echo 'int status(void) {{ return {status}; }}' > status.c
             cc -fPIC -c status.c; test -f libstatus.a -a {options} = rcT || ar {options} libstatus.a status.o"
        ));
    };
    let flags =
        ["-L$/thin", "-L$/first", "-L$/second", "-Wl,--whole-archive", "-lstatus", "-Wl,--no-whole-archive"];
    for (folder, status, options) in [("second", 1, "rc"), ("second", 2, "rc"), ("first", 3, "rc")] {
        archive(folder, status, options);
        assert_eq!(project.status(&flags, &[]), (status, false));
    }
    assert_eq!(project.status(&flags, &[]), (3, true));
    for status in [4, 5] {
        archive("thin", status, "rcT");
        assert_eq!(project.status(&flags, &[]), (status, false));
    }
}

#[test]
fn what_a_rust_candidate_includes_counts() {
    let project = Project::new("");
    let source = r#"use std::ffi::c_int;
        #[no_mangle]
        pub extern "C" fn kernel() -> c_int { include!("$/status.txt") + env!("MORE").len() as c_int }"#;
    let source = source.replace("kernel()", &format!("armbench_entry_conv2d({})", "_: usize, ".repeat(20)));
    project.0.write("kernel.rs", &project.expand(&source));
    let status = |text, more| {
        if std::fs::read_to_string(project.0.path("status.txt")).ok().as_deref() != Some(text) {
            project.0.write("status.txt", text);
        }
        project.status_of("kernel.rs", &[], &[("MORE", more)])
    };
    assert_eq!(
        [status("1", ""), status("1", ""), status("2", ""), status("2", "x")],
        [(1, false), (1, true), (2, false), (3, false)]
    );
}

#[test]
fn a_fault_of_the_machine_is_not_recorded_as_the_candidates() {
    let project = Project::new("#define STATUS 1");
    let faults = [
        "kill -9 $$",
        "echo 'cc: fatal error: Killed signal terminated program cc1' >&2; exit 1",
        "echo 'error writing to kernel.s: No space left on device' >&2; exit 1",
    ];
    for fault in faults {
        project.0.write("wrapper", &format!("case \"$*\" in *kernel.c*) {fault};; esac; cc \"$@\""));
        project.run("kernel.c", &[], &[("CC", "sh $/wrapper")]).expect(2, &["not to blame"]);
    }
    for compiler in ["no-such-compiler", "cc -include no-such-header.h"] {
        project.run("kernel.c", &[], &[("CC", compiler)]).expect(2, &["no-such-"]);
    }
    project.run("kernel.c", &[], &[("LANEBENCH_RUNNER", "false")]).expect(2, &["could not start"]);
    assert!(!project.0.path("traces").exists());

    let pretender = Project::new("#error No space left on device");
    assert_refused(pretender.run("kernel.c", &[], &[]), "failed", &["did not compile"]);
}

#[test]
fn a_candidate_that_leaves_no_room_for_its_tensors_is_to_blame_itself() {
    // Timing needs more buffers than checking did.
    let body = "convolve(ARGUMENTS);
        while (mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
        return 0;";
    let source = conv_source("#include <sys/mman.h>", body);
    assert_refused(
        evaluate("kernel.c", &source, &[SMALL, "--memory", "512"]),
        "failed",
        &["used up its worker's memory"],
    );
}
