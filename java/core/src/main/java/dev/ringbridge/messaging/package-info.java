/**
 * Requests, responses and one-way messages in pooled direct memory, on an {@link
 * dev.ringbridge.messaging.EventLoop}. Sessions are neither encrypted nor authenticated.
 */
@org.jspecify.annotations.NullMarked
package dev.ringbridge.messaging;
