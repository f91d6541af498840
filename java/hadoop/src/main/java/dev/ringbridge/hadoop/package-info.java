/** A Hadoop {@code LocalFileSystem} that reads cold ranges in batches, past the page cache. */
@NullMarked
package dev.ringbridge.hadoop;

import org.jspecify.annotations.NullMarked;
