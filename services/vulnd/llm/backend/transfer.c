#include "services/vulnd/llm/backend/transfer.h"

#include "common/sdk/member/buffer.h"

enum { MOST_REPLY_BYTES = 16 << 20 };

static size_t receive(char *data, size_t one G_GNUC_UNUSED, size_t size, void *context)
{
    GByteArray *received = context;
    if (size > MOST_REPLY_BYTES - received->len)
        return 0;
    g_byte_array_append(received, (const uint8_t *)data, (guint)size);
    return size;
}

bool llm_transfer_init(llm_transfer *transfer, const llm_model *model, const char *url,
                       const char *body, long timeout_ms, ferrule_error *error)
{
    *transfer = (llm_transfer){http_handle_new(url, error),
                               curl_slist_append(NULL, "Content-Type: application/json"),
                               g_byte_array_sized_new(4096)};
    CURL *handle = transfer->handle;
    if (!handle)
        return false;
    if (model->key) {
        g_autofree char *header = g_strconcat(model->protocol->key_header, model->key, NULL);
        transfer->headers = curl_slist_append(transfer->headers, header);
    }
    if (model->ca_file) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, model->ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer->received);
    return true;
}

void llm_transfer_clear(llm_transfer *transfer)
{
    g_clear_pointer(&transfer->handle, curl_easy_cleanup);
    g_clear_pointer(&transfer->headers, curl_slist_free_all);
    g_clear_pointer(&transfer->received, g_byte_array_unref);
}

static void explain(CURL *handle, CURLcode code, const llm_model *model, llm_reply *reply)
{
    g_autofree char *cause = http_describe(handle, code);
    llm_reply_fail(reply, http_is_transient(handle, code) ? LLM_BUSY : LLM_UNUSABLE, "%s: %s; %s",
                   model->url, cause,
                   code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE
                       ? "check the host's name, and give its authority with cafile="
                       : "check that the server is running and can be reached");
}

void llm_transfer_read(const llm_transfer *transfer, CURLcode code, const llm_model *model,
                       bool embeds, llm_reply *reply)
{
    long status = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    *reply = (llm_reply){0};
    if (code == CURLE_OK)
        llm_reply_read(model, embeds, status, bytes_of_array(transfer->received), reply);
    else if (code == CURLE_WRITE_ERROR)
        llm_reply_fail(reply, LLM_REFUSED, "the answer is over %d MiB; check the URL",
                       MOST_REPLY_BYTES >> 20);
    else if (code == CURLE_OPERATION_TIMEDOUT)
        llm_reply_fail(reply, LLM_BUSY,
                       "no answer in time; raise --timeout, or lower --concurrency");
    else
        explain(transfer->handle, code, model, reply);
}
