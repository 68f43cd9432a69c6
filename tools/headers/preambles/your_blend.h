
#include <stddef.h>
