//! What the debuggers are asked about each program.

pub struct Questions {
    pub folder: &'static str,
    /// For the compiler.
    pub arguments: &'static str,
    pub output: &'static str,
    /// Functions and lines to break at.
    pub places: &'static [&'static str],
    /// To look up by name, before gdb has read any unit.
    pub functions: &'static [&'static str],
    /// To print at every stop, in the caller of `checkpoint`.
    pub expressions: &'static [&'static str],
    /// Names that units differ about: a function, a name, and part of its value there.
    pub private_names: &'static [(&'static str, &'static str, &'static str)],
    /// A type that several units have, and its file. rustc gives types no file.
    pub shared_type: Option<(&'static str, &'static str)>,
    /// A function that is always inlined, and calls `checkpoint`.
    pub inlined: &'static str,
    /// What each debugger must have printed, so that agreeing means something.
    pub gdb_prints: &'static [&'static str],
    pub lldb_prints: &'static [&'static str],
}

pub const C: Questions = Questions {
    folder: "c",
    arguments: "-g -ffunction-sections -Wl,--gc-sections *.c -o program",
    output: "balance 82",
    places: &["cents_of", "visit", "settle", "overdrawn", "ledger.h:43", "vault.c:27"],
    functions: &["settle"],
    expressions: &[
        "books.entries",
        "books.owner",
        "*books.vault",
        "sizeof(struct ledger)",
        "rounding",
        "(int)DEBIT",
        "*entry",
    ],
    private_names: &[
        ("audit", "*(struct node *)&books", "depth"),
        ("open_vault", "*(struct node *)&books", "weight"),
        ("audit", "top", "depth"),
        ("open_vault", "top", "weight"),
    ],
    shared_type: Some(("ledger", "ledger.h:")),
    inlined: "cents_of",
    gdb_prints: &["kind = DEBIT, flags = 5, delta = -7", "code = 1234", "<MULTIPLE>"],
    lldb_prints: &["delta = -7", "Ada"],
};

pub const CPP: Questions = Questions {
    folder: "cpp",
    arguments: "-g -ffunction-sections -Wl,--gc-sections *.cc -o program",
    output: "fare ",
    places: &[
        "fleet::Ship::drift",
        "drift",
        "fleet::toll",
        "fleet::Clipper::speed",
        "fleet::Ship::Ship",
        "fleet::Hold<int, 3>::load",
        "total<double>",
        "fleet.h:50",
    ],
    functions: &["fleet::Hold<int, 3>::load", "fleet::Ship::Ship", "fleet::toll"],
    expressions: &[
        "fleet::Ship::launched",
        "fleet::Ship::heaviest",
        "fleet::Hold<int, 3>::built",
        "fleet::tonnage",
        "tonnage",
        "navy::tonnage",
        "fleet::Fuel::coal",
        "sizeof(fleet::Ship::Crew)",
        "*this",
        "ship.hold",
        "ship.home->depth",
    ],
    private_names: &[("make_clipper", "last_log", "knots"), ("dock", "last_log", "fee")],
    shared_type: Some(("fleet::Ship", "fleet.h:")),
    inlined: "drift",
    gdb_prints: &["= 101", "= 70000", "= 555", "= 11\n", "sailors = 12", "<MULTIPLE>"],
    lldb_prints: &["101", "555", "drift"],
};

pub const RUST: Questions = Questions {
    folder: "rust",
    arguments: "-g -Ccodegen-units=8 -Cprefer-dynamic -Crpath --edition 2021 main.rs -o program",
    output: "income 352",
    places: &["main::Crop::harvest", "harvest", "main.rs:36", "main.rs:57"],
    functions: &["main::main"],
    expressions: &["main::SEASONS", "*self", "amount", "days"],
    private_names: &[],
    shared_type: None,
    inlined: "harvest",
    gdb_prints: &["amount = 44", "<MULTIPLE>"],
    lldb_prints: &["harvest"],
};
