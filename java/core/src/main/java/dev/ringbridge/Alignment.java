package dev.ringbridge;

/**
 * The multiples that requests on a file must keep to. Both are 1 unless the file is direct.
 *
 * @param memory for the address of a request's first byte in each buffer
 * @param offset for the file offset, and the length of each buffer
 */
public record Alignment(int memory, int offset) {}
