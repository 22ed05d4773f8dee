# conda-forge's PostgreSQL records the compiler that built it. Use this machine's instead.
ifneq (,$(findstring -conda-,$(CC)))
CC = cc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
override CPPFLAGS += -idirafter packaging/conda
endif
