//! The packages that are built, and the shell lines for each format.

pub struct Package {
    /// Debian's source package.
    pub source: &'static str,
    pub format: &'static Format,
    /// Makes `program` from what is installed under `root`.
    pub program: &'static str,
    /// Where gdb stops it.
    pub function: &'static str,
}

pub struct Format {
    pub name: &'static str,
    /// Builds `$SOURCE` into `$OUT`, and keeps in `$OUT/before` what the replaced steps start from.
    pub build: &'static str,
    /// Unpacks `$file` into `$root`.
    pub unpack: &'static str,
    /// The stock way comes first.
    pub ways: &'static [Way],
}

pub struct Way {
    pub name: &'static str,
    /// What it adds to the package's recipe, as `$SWITCH`.
    pub switch: &'static str,
    /// The steps that differ, as the packaging tools call them, on the files in `out`.
    pub steps: &'static str,
}

const TAGLIB_CLIENT: &str = r#"
    echo 'void taglib_file_new(char *); int main(void) { taglib_file_new("a.mp3"); }' > client.c
    library=$(find root -name libtag_c.so.0)
    gcc client.c "$library" -Wl,--disable-new-dtags,-rpath,"$PWD/${library%/*}" -o program"#;

const TAGLIB: Package = Package {
    source: "taglib",
    format: &DEBIAN,
    program: TAGLIB_CLIENT,
    function: "TagLib::FileStream::FileStream",
};

pub const PACKAGES: &[Package] = &[
    TAGLIB,
    Package {
        source: "ninja-build",
        format: &DEBIAN,
        program: "ln -s root/usr/bin/ninja program",
        function: "RealDiskInterface::ReadFile",
    },
    Package { format: &RPM, ..TAGLIB },
];

/// Needs a `deb-src` line among apt's sources.
pub const FETCH: &str = r#"
    mkdir -p src; cd src; [ -e "$SOURCE"_*.dsc ] || apt-get source -q --download-only "$SOURCE" >&2"#;

/// Each of these files is alone in its package, so dh_dwz asks for no common file.
macro_rules! debian_steps {
    ($dwz:literal) => {
        concat!(
            "for file in out/*; do ",
            $dwz,
            " -- $file; objcopy --only-keep-debug --compress-debug-sections $file between; done"
        )
    };
}

const DEBIAN: Format = Format {
    name: "deb",
    build: r#"
        install -D "$REPOSITORY/packaging/debhelper/dwindle.pm" \
            perl/Debian/Debhelper/Sequence/dwindle.pm
        export PERL5LIB=$PWD/perl PATH=$REPOSITORY/packaging/debhelper:$PATH
        rm -rf "build-$SOURCE"; mkdir "build-$SOURCE" "$OUT/before"; cd "build-$SOURCE"
        dpkg-source --no-copy -x ../src/"$SOURCE"_*.dsc "$SOURCE"; cd "$SOURCE"
        sed -i "s/dh \$@/& $SWITCH/" debian/rules
        printf '\nexecute_after_dh_fixperms:\n\t%s\n' "find debian/*/usr -type f ! -path 'debian/tmp/*' \
            -exec sh -c 'readelf -h {} && cp {} $OUT/before' ';'" >> debian/rules
        DEB_BUILD_OPTIONS='nocheck nodoc' dpkg-buildpackage -B -uc -Pnocheck,nodoc
        cp ../*.deb "$OUT""#,
    unpack: r#"dpkg -x "$file" "$root""#,
    ways: &[
        Way { name: "stock", switch: "", steps: debian_steps!("dwz") },
        Way {
            name: "--with dwindle",
            switch: "--with dwindle",
            steps: debian_steps!("DWINDLE_DWZ_COMPRESS=1 shims/dwz"),
        },
    ],
};

/// With Fedora's settings for dwz, the payload and reproducible builds.
const RPM: Format = Format {
    name: "rpm",
    build: r#"
        rm -rf rpm; mkdir -p rpm/SOURCES; cd rpm
        cp ../src/"$SOURCE"_*.orig.tar.gz "SOURCES/$SOURCE.tar.gz"
        { echo "$SWITCH"; cat "$REPOSITORY/xtask/src/packages/$SOURCE.spec"; } > package.spec
        SOURCE_DATE_EPOCH=1700000000 rpmbuild --load "$REPOSITORY/packaging/rpm/macros.dwindle" \
            -D "_topdir $PWD" -D '_binary_payload w19.zstdio' -D '_debugsource_packages 1' \
            -D 'use_source_date_epoch_as_buildtime 1' -D 'clamp_mtime_to_source_date_epoch 1' \
            -D '_buildhost host' -bb package.spec
        cp RPMS/*/*.rpm "$OUT""#,
    unpack: r#"rpm2archive - < "$file" | tar xzC "$root""#,
    ways: &[
        Way {
            name: "stock",
            switch: "%global _find_debuginfo_dwz_opts --run-dwz",
            steps: "dwz -h -q -r -m out/common out/*",
        },
        Way {
            name: "%dwindle_debuginfo",
            switch: "%dwindle_debuginfo",
            steps: "DWINDLE_DWZ_COMPRESS=strings shims/dwz -h -q -r -m out/common out/*",
        },
        Way {
            name: "%dwindle_debuginfo -z",
            switch: "%dwindle_debuginfo -z",
            steps: "DWINDLE_DWZ_COMPRESS=1 shims/dwz -h -q -r -m out/common out/*",
        },
    ],
};
