//! The macro that makes a test of each file cannot tell cargo to watch a folder, and a build script can.
//! One in the driver's own package would relink all the tools whenever a test's C changed.
