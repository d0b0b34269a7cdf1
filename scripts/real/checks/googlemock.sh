# shellcheck shell=bash disable=SC2034,SC2154
# GoogleMock's own tests as one program, built with -g -O0.
packages=(googletest)

build() {
    local top=/usr/src/googletest names
    names=$(sed -n 's|^#include "test/\(.*\)\.cc"|\1.o|p' $top/googlemock/test/gmock_all_test.cc)
    make -j"$jobs" -f - <<END
VPATH = $top/googlemock/test $top/googlemock/src $top/googletest/src
CXX = $triple-g++
CXXFLAGS = -g -O0 -ffunction-sections -fdata-sections $(echo -I$top/google{test,mock}{,/include})
gmock_test: ${names//$'\n'/ } gtest-all.o gmock-all.o
	\$(CXX) -Wl,--gc-sections -o \$@ \$^ -pthread
END
}

observe() {
    run_target ./gmock_test --gtest_brief=1 --gtest_print_time=0 | grep -E '^\[ *(PASSED|FAILED)'
}
