/** A Lucene {@code Directory} that reads chosen files past the page cache. */
@NullMarked
package dev.ringbridge.lucene;

import org.jspecify.annotations.NullMarked;
