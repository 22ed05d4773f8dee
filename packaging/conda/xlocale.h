/* conda-forge's PostgreSQL headers ask for this file, which glibc has merged into locale.h. */
#include <locale.h>
