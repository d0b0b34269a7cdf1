DEPENDS += "xld-native"

# $LD is the first of these, and GCC's ld and ld.bfd are links to them.
do_install:append() {
	for name in ld ld.bfd; do
		ln -sf ${@os.path.relpath(d.getVar('STAGING_BINDIR_NATIVE'), d.getVar('bindir'))}/xld \
			${D}${bindir}/${TARGET_PREFIX}$name
	done
}
