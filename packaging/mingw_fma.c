// MinGW-w64's own fma() and fmaf() round more than once. A product is exact in quadruple precision, and the sum then
// has 60 bits to spare.

double fma(double a, double b, double c) { return (double)((__float128)a * b + c); }

float fmaf(float a, float b, float c) { return (float)((__float128)a * b + c); }
