SUMMARY = "Fast ELF linker that stands in for GNU ld"
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://LICENSE;md5=babf9057ebe2c8c9847e7cf351b83f68"

# The source is the tree that holds this layer.
FILESEXTRAPATHS:prepend := "${@os.path.normpath('${THISDIR}/../../../..')}:"
SRC_URI = "file://LICENSE file://Makefile file://arch file://scripts file://toolchain"
S = "${UNPACKDIR}"

# binutils-native supplies libiberty.
DEPENDS = "binutils-native xxhash-native zlib-native zstd-native"

inherit native

EXTRA_OEMAKE = "BUILD=${WORKDIR}/build CC_FOR_BUILD='${BUILD_CC}' DEFLATE=zlib LIBRARIES='-lzstd -lz -liberty'"

# The default is the one that OpenEmbedded configures into its own cross linker.
do_install() {
	oe_runmake install-program DESTDIR=${D} PREFIX=${prefix}
	install -d ${D}${prefix}/etc/xld
	echo --poison-system-directories >${D}${prefix}/etc/xld/xld.conf
}

SYSROOT_DIRS += "${prefix}/etc"
