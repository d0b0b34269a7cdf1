require ${@bb.utils.contains('DISTRO_FEATURES', 'ld-is-xld', 'binutils-cross-xld.inc', '', d)}
