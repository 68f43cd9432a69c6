// Each stand-in includes this once. GENERATION is the first CCPi release that it serves.

#define QUOTED(text) #text
#define MARK(generation) "recore stand-in for CCPi generation " QUOTED(generation)

// recore-upgrade-ccpi knows a stand-in by this text.
const char recore_ccpi_stand_in[] = MARK(GENERATION);
