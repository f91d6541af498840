/**
 * The JDK's file channels, on an engine that the whole JVM shares: any thread reads or writes any
 * buffer at any offset.
 */
@org.jspecify.annotations.NullMarked
package dev.ringbridge.channel;
