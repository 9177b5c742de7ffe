Name: taglib
Version: 1
Release: 1
Summary: Reads and writes the tags of audio files
License: LGPL-2.1-only OR MPL-1.1
Source0: taglib.tar.gz

%description
TagLib's two libraries and its example programs.

%debug_package

%prep
%setup -q -c -T
tar xf %{SOURCE0} --strip-components=1

%build
CXXFLAGS="-O2 -g" CFLAGS="-O2 -g" cmake -B b -DCMAKE_INSTALL_PREFIX=/usr \
    -DCMAKE_INSTALL_LIBDIR=lib64 -DCMAKE_INSTALL_SO_NO_EXE=0 -DCMAKE_SKIP_RPATH=ON \
    -DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=OFF -DBUILD_EXAMPLES=ON
make -C b %{?_smp_mflags}

%install
make -C b install DESTDIR=%{buildroot}
(cd %{buildroot}/usr; rm -r include lib64/pkgconfig bin/taglib-config)
# What dwz will be given, for timing that step.
mkdir "$OUT/before"
for file in $(find %{buildroot} -type f); do
    eu-strip -f "$OUT/before/${file##*/}" -o stripped "$file"
done

%files
/usr/lib64/*
/usr/bin/*
