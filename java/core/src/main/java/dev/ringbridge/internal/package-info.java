/** The way to the native library. None of it is API, and misusing it can crash the JVM. */
@NullMarked
package dev.ringbridge.internal;

import org.jspecify.annotations.NullMarked;
