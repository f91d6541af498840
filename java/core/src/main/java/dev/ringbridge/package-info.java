/**
 * A {@link dev.ringbridge.Ring} reads and writes a {@link dev.ringbridge.RingFile} through direct
 * buffers, such as those of a {@link dev.ringbridge.BufferPool}.
 */
@NullMarked
package dev.ringbridge;

import org.jspecify.annotations.NullMarked;
