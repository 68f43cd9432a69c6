// The original header includes this, and its callers lean on that.
#include <memory.h>
