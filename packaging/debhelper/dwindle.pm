# The debhelper add-on: `dh $@ --with dwindle`.
use strict;
use warnings;
use Debian::Debhelper::Dh_Lib;

remove_command('dh_dwz');
insert_before('dh_strip', 'dh_dwindle');

1;
