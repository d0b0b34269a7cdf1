################################################################################
#
# libiberty
#
################################################################################

# xld's demangler. It is released only as a part of binutils and GCC.
LIBIBERTY_VERSION = 2.44
LIBIBERTY_SITE = $(BR2_GNU_MIRROR)/binutils
LIBIBERTY_SOURCE = binutils-$(LIBIBERTY_VERSION).tar.xz
LIBIBERTY_DL_SUBDIR = binutils
LIBIBERTY_SUBDIR = libiberty
LIBIBERTY_LICENSE = LGPL-2.1+, GPL-2.0+ with linking exception
LIBIBERTY_LICENSE_FILES = libiberty/COPYING.LIB

HOST_LIBIBERTY_CONF_OPTS = --enable-install-libiberty
HOST_LIBIBERTY_INSTALL_OPTS = MULTIOSDIR=. install

$(eval $(host-autotools-package))
