/* conda-forge's PostgreSQL 18 asks for this header, which glibc has folded into locale.h. */
#include <locale.h>
