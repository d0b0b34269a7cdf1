################################################################################
#
# xld
#
################################################################################

# The source is the tree that holds this file.
XLD_SITE = $(BR2_EXTERNAL_XLD_PATH)/../..
XLD_SITE_METHOD = local
XLD_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = --exclude /build --exclude '/build-*'
XLD_LICENSE = MIT
XLD_LICENSE_FILES = LICENSE
HOST_XLD_DEPENDENCIES = host-libiberty host-xxhash host-zlib host-zstd

HOST_XLD_MAKE = \
	$(HOST_MAKE_ENV) $(HOST_CONFIGURE_OPTS) $(MAKE) -C $(@D) \
	DEFLATE=zlib LIBRARIES="-lzstd -lz -liberty" PREFIX=$(HOST_DIR)

define HOST_XLD_BUILD_CMDS
	$(HOST_XLD_MAKE)
endef

# The defaults are those that Buildroot configures into its own GNU ld.
define HOST_XLD_INSTALL_CMDS
	$(HOST_XLD_MAKE) install-program
	mkdir -p $(HOST_DIR)/etc/xld
	printf '%s\n' --sysroot=$(STAGING_DIR) --error-poison-system-directories \
		>$(HOST_DIR)/etc/xld/xld.conf
endef

$(eval $(host-generic-package))
