# macOS builds the PostgreSQL extension, for development.
ifeq ($(PORTNAME),darwin)

# The other coordinators need GNU's linker or Linux's pipes.
override DRIVER_NAMES = postgresql redis
override LDFLAGS_SL += -undefined dynamic_lookup

# From version 16 the server looks for idgen.dylib.
ifneq ($(DLSUFFIX),.so)
LIBRARIES += $(BUILD)/idgen$(DLSUFFIX)
$(BUILD)/idgen$(DLSUFFIX): $(BUILD)/idgen.so
	cp $< $@
endif

endif
