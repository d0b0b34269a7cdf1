include $(sort $(wildcard $(BR2_EXTERNAL_XLD_PATH)/package/*/*.mk))

# Puts xld in the place of the toolchain's linker, as soon as that is installed.
ifeq ($(BR2_LINKER_XLD),y)

define XLD_REPLACE_LINKER
	$(foreach name,ld ld.bfd,ln -sf xld $(TARGET_CROSS)$(name)$(sep))
endef

ifeq ($(BR2_TOOLCHAIN_EXTERNAL),y)
XLD_LINKER_PACKAGE = $(call UPPERCASE,$(call qstrip,$(BR2_PACKAGE_PROVIDES_TOOLCHAIN_EXTERNAL)))
$(XLD_LINKER_PACKAGE)_POST_INSTALL_STAGING_HOOKS += XLD_REPLACE_LINKER
# An external compiler looks for ld in its own tree, which is not ours to change.
TOOLCHAIN_WRAPPER_OPTS += -B$(HOST_DIR)/libexec/xld
else
define XLD_REPLACE_COMPILERS_LINKER
	$(foreach name,ld ld.bfd,ln -sf ../../bin/xld $(HOST_DIR)/$(GNU_TARGET_NAME)/bin/$(name)$(sep))
endef
XLD_LINKER_PACKAGE = HOST_BINUTILS
HOST_BINUTILS_POST_INSTALL_HOOKS += XLD_REPLACE_LINKER XLD_REPLACE_COMPILERS_LINKER
endif

# That package's rules exist by now, so the dependency needs a rule of its own.
$(XLD_LINKER_PACKAGE)_DEPENDENCIES += host-xld
$($(XLD_LINKER_PACKAGE)_TARGET_CONFIGURE): | host-xld

endif
