//! A C program whose units all repeat the same types. It needs no C library, so any cross compiler
//! builds it.

use std::path::PathBuf;

use crate::Scratch;

const MAIN: &str = "#include \"shapes.h\"
struct shape_0 root;
int main(void) { return measure_0(&root) + measure_1(&root) + measure_2(&root) != 3; }
";

impl Scratch {
    /// Writes `shapes.h` with this many types, `unit_0.c` to `unit_2.c`, and a `main.c` that ends
    /// with status 0. Each type takes about 70 bytes of debug info in each unit.
    pub fn write_sample(&self, types: usize) {
        let shape = |index: usize| {
            let [left, right] = [1, 2].map(|step| 2 * index + step);
            format!(
                "struct shape_{index} {{ struct shape_{left} *left; struct shape_{right} *right; \
                 long width_{index}; }};\n"
            )
        };
        let mut header: String = (0..types).map(shape).collect();
        for unit in 0..3 {
            let function = format!("int measure_{unit}(struct shape_0 *shape)");
            header += &format!("{function};\n");
            let body = format!("{{\n  return shape->width_0 + {unit};\n}}\n");
            self.write(
                &format!("unit_{unit}.c"),
                format!("#include \"shapes.h\"\n{function}{body}"),
            );
        }
        self.write("shapes.h", header);
        self.write("main.c", MAIN);
    }

    /// Writes a small sample and runs `COMPILER SOURCES -o OUTPUT`.
    pub fn sample(&self, compiler: &str, output: &str) -> PathBuf {
        self.write_sample(100);
        self.run(&format!("{compiler} unit_?.c main.c -o {output}"));
        self.path(output)
    }
}
