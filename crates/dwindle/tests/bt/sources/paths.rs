//! Faults with the owned, borrowed and boxed kinds of text in scope.

use std::ffi::{CStr, OsStr};
use std::hint::black_box;
use std::path::Path;

struct Convoy<Ships: ?Sized>(u32, Ships);

fn main() {
    let (path, os, c) = (Path::new("sea/é"), OsStr::new("sea/é"), c"sea/é");
    let (own_path, own_os, own_c) = (path.to_owned(), os.to_owned(), c.to_owned());
    let (box_path, box_os, box_c): (Box<Path>, Box<OsStr>, Box<CStr>) =
        (path.into(), os.into(), c.into());
    let (box_str, pairs): (Box<str>, Box<[(u8, u8)]>) = ("sea/é".into(), [(1, 2)].into());
    let convoy: Box<Convoy<[u16]>> = Box::new(Convoy(1, [2, 3, 4]));
    black_box((&path, &os, &c, &own_path, &own_os, &own_c));
    black_box((&box_path, &box_os, &box_c, &box_str, &pairs, convoy.0));
    unsafe { std::arch::asm!("mov byte ptr [16], 0") };
}
